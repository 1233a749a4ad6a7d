package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/attrctl/attrctl/change"
)

func TestASharedIndexGivesWhatAFreshOneWould(t *testing.T) {
	random, index := rand.New(rand.NewPCG(1, 2)), &JobIndex{}
	agents := map[string]*Agent{}
	var snapshots []*Snapshot
	for serial := range 300 {
		id := fmt.Sprint("S", random.IntN(5))
		a := &Agent{ID: id}
		if old := agents[id]; old != nil {
			a.Tasks = slices.DeleteFunc(slices.Clone(old.Tasks), func(*Task) bool { return random.IntN(4) == 0 })
		}
		a.Tasks = append(a.Tasks, &Task{ID: fmt.Sprint("t", serial), Job: change.Job{Name: fmt.Sprint("job", random.IntN(6))}})
		agents = maps.Clone(agents)
		if agents[id] = a; random.IntN(10) == 0 {
			delete(agents, id)
		}
		snapshots = append(snapshots, &Snapshot{Agents: agents, Index: index})
	}
	// Readers hold snapshots of any age, and what one has been given must not change.
	for _, i := range append(random.Perm(len(snapshots)), random.Perm(len(snapshots))...) {
		s := snapshots[i]
		if got, want := s.Jobs(), (&Snapshot{Agents: s.Agents}).Jobs(); !reflect.DeepEqual(got, want) {
			t.Fatalf("snapshot %d has %v; want %v", i, got, want)
		}
	}
}
