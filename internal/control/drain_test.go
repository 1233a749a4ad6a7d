package control

import (
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/ops"
)

// service returns the request that cordons, drains or uncordons nodes.
func service(action api.Action, options api.Options, nodes ...string) api.Request {
	return api.Request{Nodes: nodes, Patch: api.Patch{Action: action, Options: options}}
}

func (r *rig) freeze(on bool) {
	r.t.Helper()
	_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: on})
	r.must(err)
}

// succeedsWithin fails unless an operation succeeds, and takes no longer than that.
func (r *rig) succeedsWithin(limit time.Duration, id string) {
	r.t.Helper()
	if op := r.ends(id, api.Succeeded); op.Finished.Sub(op.Created) > limit {
		r.t.Fatalf("%s took %s after %q", op.Summary, op.Finished.Sub(op.Created), r.seen(""))
	}
}

func TestADrainCordonsAllItsNodesAtOnce(t *testing.T) {
	rigged(t, 4, "1", func(t *testing.T, r *rig) {
		for _, h := range r.hosts {
			h.run("job-" + h.name)
		}
		r.freeze(true)
		id := r.submit(service(api.ActionDrain, api.Options{}, "node1", "node2", "node3"))
		r.pass(tick)
		r.shows("a! a! a! a")
		r.freeze(false)
		for _, h := range r.hosts {
			h.run()
		}
		r.ends(id, api.Succeeded)

		back, err := r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, id, api.Options{})
		r.must(err)
		r.ends(back.ID, api.Succeeded)
		r.shows("a a a a")
	})
}

func TestACancelledDrainSaysWhichNodesStayCordoned(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		serve(r, 0, r.hosts...)
		id := r.submit(service(api.ActionDrain, api.Options{}, "node1", "node2"))
		r.pass(time.Minute)
		r.act(id, "cancel")
		for _, n := range r.ends(id, api.Cancelled).Nodes {
			if !strings.Contains(strings.Join(n.Notes, ""), "attrctl uncordon "+n.Node) {
				t.Errorf("%s has the notes %q", n.Node, n.Notes)
			}
		}
	})
}

func TestAnUncordonCallsADrainOffAndWaitsForNothingElse(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		serve(r, 0, r.hosts...)
		r.freeze(true) // or a node might start before the pause
		r.act(r.submit(retag("b", api.Options{})), "pause")
		r.freeze(false)
		r.pass(time.Minute)
		drain := r.submit(service(api.ActionDrain, api.Options{}, "node1", "node2"))
		r.pass(time.Minute)
		r.freeze(true)
		r.succeedsWithin(3*time.Second, r.submit(service(api.ActionUncordon, api.Options{}, "node1", "node2")))
		if op := r.ends(drain, api.Cancelled, api.Cancelled, api.Cancelled); !strings.Contains(op.Message, "called off by the uncordon") {
			t.Error(op.Message)
		}
		r.freeze(false)
		r.pass(time.Minute)
		r.shows("a a a")
	})
}

func TestTheLastWordOnACordonHolds(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		var id string
		for _, action := range []api.Action{api.ActionDrain, api.ActionUncordon, api.ActionCordon, api.ActionUncordon, api.ActionDrain} {
			id = r.submit(service(action, evicting, "node1"))
		}
		r.ends(id, api.Succeeded)
		r.pass(time.Minute)
		r.shows("a!")
	})
}

func TestNodesThatAreOnlyWaitingDoNotHoldUpAnUrgentDrain(t *testing.T) {
	for name, c := range map[string]struct {
		waiting api.Options
		nodes   []string
	}{
		"in the budget":           {nodes: []string{"node2"}},
		"in a larger budget":      {api.Options{MaxUnavailable: "3"}, []string{"node2", "node3", "node4"}},
		"on the same node":        {nodes: []string{"node1"}},
		"with a turn at that job": {api.Options{Tasks: change.Evict, EvictAfter: "20m"}, []string{"node2"}},
	} {
		t.Run(name, func(t *testing.T) {
			rigged(t, 5, "1", func(_ *testing.T, r *rig) {
				serve(r, time.Second, r.hosts...)
				var waiting []string
				for _, node := range c.nodes {
					waiting = append(waiting, r.submit(retag("b", c.waiting, node)))
				}
				r.pass(time.Minute)
				r.succeedsWithin(5*time.Second, r.submit(service(api.ActionDrain, evicting, "node1")))
				for _, h := range r.hosts {
					h.run()
				}
				for _, id := range waiting {
					r.ends(id, api.Succeeded)
				}
			})
		})
	}
}

func TestPauseAndFreezeHoldAnEvictionThatHasNotBegun(t *testing.T) {
	for name, halt := range map[string]func(r *rig, id string, on bool){
		"pause":  func(r *rig, id string, on bool) { r.act(id, map[bool]string{true: "pause", false: "resume"}[on]) },
		"freeze": func(r *rig, _ string, on bool) { r.freeze(on) },
	} {
		t.Run(name, func(t *testing.T) {
			rigged(t, 1, "1", func(t *testing.T, r *rig) {
				r.hosts[0].run("web")
				id := r.submit(retag("b", api.Options{Tasks: change.Evict, EvictAfter: "1m"}))
				r.pass(50 * time.Second)
				halt(r, id, true)
				if r.pass(3 * time.Minute); len(r.seen("drain")) > 0 {
					t.Fatalf("%q", r.seen(""))
				}
				r.shows("a")
				halt(r, id, false)
				r.succeedsWithin(250*time.Second, id)
			})
		})
	}
}
