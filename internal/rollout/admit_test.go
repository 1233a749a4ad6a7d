package rollout

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// unscheduled returns a rig of nodes with a task each, in which nothing runs by
// itself and a commit takes longer than grantTime.
func unscheduled(t *testing.T, nodes int, budget string) *rig {
	r := &rig{t: t, store: &memoryStore{}}
	var err error
	r.budget, err = fleet.ParseBudget(budget)
	r.must(err)
	r.engine, err = New(Config{Store: r.store, Master: fakeMaster{r}, Log: slog.New(slog.DiscardHandler), Budget: r.budget})
	r.must(err)
	for i := range nodes {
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

// runRound is one round of an engine that is not running.
func runRound(e *Engine) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.schedule(context.Background())
}

// roundGrants runs one round, and fails unless these nodes then hold grants.
func roundGrants(r *rig, want string) {
	r.t.Helper()
	r.must(runRound(r.engine))
	var got []string
	for _, n := range r.engine.grantees() {
		got = append(got, n.Name)
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("%q hold grants, want %q", got, want)
	}
}

var keeping = api.Options{Tasks: restart.Keep}

// proven submits a change of node1 to node4, and has the first of them succeed.
func proven(r *rig) (id string) {
	id = r.submit(retag("b", keeping, "node1", "node2", "node3", "node4"))
	roundGrants(r, "node1")
	r.must(r.engine.Report("node1", api.Report{Result: &restart.Result{ID: id + ".1", Outcome: restart.Applied}}))
	return id
}

func TestOnASlowStoreGrantsAreSpreadOverRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 4, "2")
		id := proven(r)
		<-r.engine.wake
		roundGrants(r, "node2")
		r.explains(id, 2, "about to start", "")
		r.explains(id, 3, "room in the budget", "--max-unavailable")
		if len(r.engine.wake) == 0 {
			t.Error("no further round was asked for")
		}
		roundGrants(r, "node2 node3")
	})
}

func TestOnASlowStoreALaterOperationGetsOnlyTheRoomThatIsLeft(t *testing.T) {
	for budget, want := range map[string]string{"3": "node2", "4": "node2 node5"} {
		for _, terms := range []api.Options{keeping, evicting} {
			synctest.Test(t, func(t *testing.T) {
				r := unscheduled(t, 5, budget)
				proven(r)
				r.submit(retag("c", terms, "node5"))
				roundGrants(r, want)
			})
		}
	}
}

func TestOnASlowStoreAnEvictionAndItsHoldsShareARound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 3, "100%")
		r.submit(retag("b", evicting))
		roundGrants(r, "node1 node2 node3")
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

func TestAGrantThatIsPutOffKeepsItsRoomInASubcluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 6, "3")
		two, err := fleet.ParseBudget("2")
		r.must(err)
		web := new(subcluster)
		web.limit, r.engine.subclusters.all["web"] = &two, web
		for _, name := range []string{"node1", "node2", "node3", "node4", "node5"} {
			r.engine.nodes[name].Spec.Membership.Subcluster = "web"
		}
		proven(r)
		r.submit(retag("c", keeping, "node5"))
		r.submit(retag("d", keeping, "node6"))
		roundGrants(r, "node2 node6") // node4 is promised nothing, and node5 does not overtake node3
		roundGrants(r, "node2 node3 node6")
	})
}

func TestNoRoomIsKeptForNodesBehindTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 5, "3")
		moved := newFakeHost(r, "node1")
		moved.attributes, _ = attributes.Parse("rack:b")
		r.must(r.engine.Report(moved.name, api.Report{Status: &restart.Status{Agent: new(moved.view())}}))
		r.submit(retag("b", keeping, "node1", "node2", "node3", "node4"))
		r.submit(retag("c", keeping, "node5"))
		roundGrants(r, "node1 node2 node5")
	})
}

func TestAWaitingNodeGivesUpItsRoomInASubcluster(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("web: {size: 2, max_unavailable: 1}"), api.Succeeded)
		r.hosts[0].run("batch")
		r.submit(retag("b", api.Options{}, "node1"))
		r.pass(time.Second)
		if op := r.ends(r.submit(retag("b", api.Options{}, "node2")), api.Succeeded); op.Finished.Sub(op.Created) > time.Minute {
			t.Errorf("node2 waited %s", op.Finished.Sub(op.Created))
		}
	})
}
