package control

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// unscheduled returns a rig of nodes with a task each, in which nothing runs by
// itself.
func unscheduled(t *testing.T, nodes int, budget string) *rig {
	r := &rig{t: t, store: &memoryStore{}}
	var err error
	r.budget, err = fleet.ParseBudget(budget)
	r.must(err)
	r.plane, err = New(Config{Store: r.store, Master: fakeMaster{rig: r}, Log: slog.New(slog.DiscardHandler), Budget: r.budget})
	r.must(err)
	for i := range nodes {
		h := newFakeHost(r, fmt.Sprint("node", i+1))
		h.run("web")
		r.locked(func() { r.hosts = append(r.hosts, h) })
		r.must(enrol(r.plane, h.name, h.name))
		r.connect(h.name)
		r.must(r.plane.Nodes.Report(context.Background(), h.name, api.Report{Status: &change.Status{Agent: new(h.view())}}))
	}
	r.plane.state.ObserveCluster(fakeMaster{rig: r}.snapshot())
	return r
}

// roundGrants runs one round, and fails unless these nodes then hold grants.
func roundGrants(r *rig, want string) {
	r.t.Helper()
	var got []string
	for _, n := range r.round() {
		got = append(got, n.Name)
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("%q hold grants, want %q", got, want)
	}
}

var keeping = api.Options{Tasks: change.Keep}

// pastCanary submits a change of node1 to node4, and has the first of them succeed.
func pastCanary(r *rig) (id string) {
	id = r.submit(retag("b", keeping, "node1", "node2", "node3", "node4"))
	roundGrants(r, "node1")
	r.must(r.plane.Nodes.Report(context.Background(), "node1", api.Report{Result: &change.Result{ID: id + ".1", Outcome: change.Applied}}))
	return id
}

func TestTheGrantsOfARoundAreOneCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 4, "2")
		id, commits := pastCanary(r), 0
		r.store.setFault(func() (bool, error) { commits++; return true, nil })
		roundGrants(r, "node2 node3")
		r.explains(id, 3, "room in the budget", "--max-unavailable")
		if commits != 1 {
			t.Errorf("they took %d", commits)
		}
	})
}

func TestALaterOperationGetsOnlyTheRoomThatIsLeft(t *testing.T) {
	for budget, want := range map[string]string{"3": "node2 node3 node4", "4": "node2 node3 node4 node5"} {
		for _, terms := range []api.Options{keeping, evicting} {
			synctest.Test(t, func(t *testing.T) {
				r := unscheduled(t, 5, budget)
				pastCanary(r)
				r.submit(retag("c", terms, "node5"))
				roundGrants(r, want)
			})
		}
	}
}

func TestAnEvictionAndItsHoldsShareARound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 3, "100%")
		r.submit(retag("b", evicting))
		roundGrants(r, "node1 node2 node3")
	})
}

func TestOfTheNodesOnHoldTheOneWithFewestTasksEvictsNext(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		serve(r, 10*time.Second, r.hosts...)
		r.hosts[1].run("web", "a", "b")
		r.hosts[2].run("web", "c")
		r.hosts[3].run("web", "d", "e", "f")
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

func TestALaterOperationDoesNotOvertakeAnEarlierOneInASubcluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attrs, _ := attributes.Parse("rack:a")
		nodes := make([]state.NodeRecord, 30) // for a budget of 3
		for i := range nodes {
			nodes[i] = state.NodeRecord{Name: fmt.Sprint("node", i+1), Attributes: attrs}
			if i < 5 {
				nodes[i].Spec.Membership.Subcluster = "web"
			}
		}
		web := state.SubclusterRecord{Name: "web", Definition: fleet.Definition{Size: new(5), MaxUnavailable: "2"}}
		r := storedFleet(t, []state.SubclusterRecord{web}, nodes, func(state.NodeRecord) change.AgentView { return change.AgentView{} })
		pastCanary(r)
		r.submit(retag("c", keeping, "node5"))
		r.submit(retag("d", keeping, "node6"))
		roundGrants(r, "node2 node3 node6")
	})
}

func TestNoRoomIsKeptForNodesBehindTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 5, "3")
		moved := newFakeHost(r, "node1")
		moved.attributes, _ = attributes.Parse("rack:b")
		r.must(r.plane.Nodes.Report(context.Background(), moved.name, api.Report{Status: &change.Status{Agent: new(moved.view())}}))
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
