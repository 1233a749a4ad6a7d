package fleet

import (
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

var tenCPUs = Amount{CPUs: 10, Mem: 1000}

func loadOf(nodes int, used Amount) Load {
	return Load{Nodes: nodes, Capacity: tenCPUs.times(float64(nodes)), Used: used}
}

func TestScalerGrowsAtOnce(t *testing.T) {
	now := time.Unix(0, 0)
	for name, c := range map[string]struct {
		load   Load
		queued Amount
		want   int
	}{
		"at the target":       {loadOf(5, Amount{CPUs: 40}), Amount{}, 5},
		"past the target":     {loadOf(5, Amount{CPUs: 41}), Amount{}, 6},
		"by memory":           {loadOf(4, Amount{CPUs: 1, Mem: 4000}), Amount{}, 5},
		"from nothing":        {Load{}, Amount{CPUs: 25}, 3},
		"no further than max": {Load{}, Amount{CPUs: 1e300}, 100},
	} {
		var s Scaler
		s.Demand(c.queued, 0, c.load, now.Add(time.Minute))
		if got, why := s.Size(elastic("a", 0, 1), c.load, tenCPUs, now); got != c.want {
			t.Errorf("%s: wants %d (%s), want %d", name, got, why, c.want)
		}
	}
}

func TestDemandIsNotCountedTwiceAndExpires(t *testing.T) {
	var s Scaler
	g, now := elastic("a", 0, 1), time.Unix(0, 0)
	s.Demand(Amount{CPUs: 24}, 0, Load{}, now.Add(time.Minute))
	if got, why := s.Size(g, loadOf(3, Amount{CPUs: 24}), tenCPUs, now); got != 3 {
		t.Errorf("with the queue running it wants %d: %s", got, why)
	}
	if got, why := s.Size(g, Load{}, tenCPUs, now.Add(time.Minute)); got != 0 {
		t.Errorf("after the demand's end it wants %d: %s", got, why)
	}
}

func TestScalerDoesNotFlap(t *testing.T) {
	var s Scaler
	g, nodes, changes := elastic("a", 0, 1), 10, 0
	// The load swings between 1 node and 4, faster than the cool-down.
	for at := time.Duration(0); at < time.Hour; at += time.Second {
		used := Amount{CPUs: []float64{8, 32}[at/(25*time.Second)%2]}
		want, _ := s.Size(g, loadOf(nodes, used), tenCPUs, time.Unix(0, 0).Add(at))
		if want != nodes {
			if nodes, changes = want, changes+1; at < g.Cooldown {
				t.Fatalf("went to %d after %s", want, at)
			}
		}
	}
	if nodes != 4 || changes != 1 {
		t.Errorf("has %d nodes after %d changes, want 4 after 1", nodes, changes)
	}
}

func TestNodesOfMixedSizesDoNotFlap(t *testing.T) {
	// The small member holds all that runs. The large node joins, and leaves only
	// when the work ends after an hour.
	for name, c := range map[string]struct {
		used   [2]float64
		queued float64
	}{
		"a full member":   {used: [2]float64{1, 1}},
		"a swinging load": {used: [2]float64{1, 0.1}},
		"a demand":        {used: [2]float64{0.5, 0.5}, queued: 1.5},
	} {
		var s Scaler
		g, nodes, changes := elastic("a", 0, 1), nodesOf("@a busy", ""), 0
		g.Min, g.Max, nodes[0].Capacity, nodes[1].Capacity = 1, 2, Amount{CPUs: 1}, Amount{CPUs: 4}
		for at := time.Duration(0); at < time.Hour+3*g.Cooldown; at += time.Second {
			now, working := time.Unix(0, 0).Add(at), at < time.Hour
			if nodes[0].Used.CPUs = 0.1; working {
				nodes[0].Used.CPUs = c.used[at/(25*time.Second)%2]
			}
			var l Load
			for i := range nodes {
				if nodes[i].Subcluster == "a" {
					l.Add(&nodes[i])
				}
			}
			if working {
				s.Demand(Amount{CPUs: c.queued}, 0, l, now.Add(time.Second))
			}
			g.Want, _ = s.Size(g, l, l.Typical(), now)
			g.Needs = s.Needs()
			moves := Place([]Group{g}, nodes, false).Moves
			if nodes, changes = after(nodes, moves, false), changes+len(moves); working && changes != 1 {
				t.Fatalf("%s: %d changes after %s, want 1", name, changes, at)
			}
		}
		if changes != 2 {
			t.Errorf("%s: %d changes in the end, want 2", name, changes)
		}
	}
}

func TestLeavingRestoresTheNodesOwnRole(t *testing.T) {
	own := &change.Role{Name: "ops", Resources: "cpus:1"}
	spec := Spec{Role: own}
	for _, to := range []Membership{{Subcluster: "a", Role: &change.Role{Name: "a"}}, {Subcluster: "b", Role: &change.Role{Name: "b"}}, {}} {
		edit, _ := spec.Transfer(Transfer{Key: "pool", To: to})
		spec = spec.After(edit, attributes.List{})
	}
	if *spec.Role != *own {
		t.Errorf("the role is %+v", spec.Role)
	}
}

func TestLeavingAStaticRoleKeepsALaterResize(t *testing.T) {
	parse := func(text string) resources.List { return must(resources.Parse(text, "*")) }
	edit, _ := Spec{}.Transfer(Transfer{To: Membership{Subcluster: "db", Role: &change.Role{Name: "db", Static: true}}, Static: parse("cpus:3;cpus(ops):1;mem:10")})
	_, got := Spec{}.After(edit, nil).Transfer(Transfer{Static: parse("cpus(db):8;mem(db):10;gpus(ml):1")})
	if want := parse("cpus:7;cpus(ops):1;mem:10;gpus(ml):1"); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
