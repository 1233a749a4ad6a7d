package rollout

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/fleet"
	"github.com/attrctl/attrctl/restart"
)

// unscheduled returns a rig of three nodes with a task each, in which nothing
// runs by itself and a commit takes longer than grantTime.
func unscheduled(t *testing.T) *rig {
	r := &rig{t: t, store: &memoryStore{}}
	budget, err := fleet.ParseBudget("100%")
	r.must(err)
	r.engine, err = New(Config{Store: r.store, Master: fakeMaster{r}, Log: slog.New(slog.DiscardHandler), Budget: budget})
	r.must(err)
	for i := range 3 {
		h := newFakeHost(r, fmt.Sprint("node", i+1))
		h.run("web")
		r.must(r.engine.Join(api.Join{Name: h.name, SecretHash: api.HashToken(h.name)}))
		_, err := r.engine.Poll(h.name, "")
		r.must(err)
		r.must(r.engine.Report(h.name, api.Report{Status: &restart.Status{Agent: new(h.view())}}))
	}
	r.store.setFault(func() (bool, error) {
		time.Sleep(2 * grantTime)
		return true, nil
	})
	return r
}

func TestOnASlowStoreGrantsAreSpreadOverRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t)
		for i := range 3 {
			r.submit(retag("b", api.Terms{Tasks: restart.Keep}, fmt.Sprint("node", i+1)))
		}
		for round := 1; round <= 3; round++ {
			if r.must(r.engine.schedule(t.Context())); r.store.mostGrants() != round {
				t.Fatalf("%d grants after round %d", r.store.mostGrants(), round)
			}
		}
	})
}

func TestOnASlowStoreAnEvictionAndItsHoldsShareARound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t)
		r.submit(retag("b", evicting))
		if r.must(r.engine.schedule(t.Context())); r.store.mostGrants() != 3 {
			t.Fatalf("%d grants, want one to evict and two holds", r.store.mostGrants())
		}
	})
}

func TestOfTheNodesOnHoldTheOneWithFewestTasksEvictsNext(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		serve(r, 10*time.Second, r.hosts...)
		r.hosts[1].run("web", "db", "cache")
		r.hosts[2].run("web", "db")
		r.hosts[3].run("web", "db", "cache", "mail")
		id := r.submit(retag("b", evicting))
		r.pass(5 * time.Second)
		r.shows("b a! a! a!")
		r.hosts[3].run("web")
		r.ends(id, api.Succeeded)
		if got, want := strings.Join(r.seen("drain"), ", "), "node1 drain, node4 drain, node3 drain, node2 drain"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
