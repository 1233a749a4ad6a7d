package control

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/state"
)

func TestACanaryGoesFirstAndThenTheBudgetFills(t *testing.T) {
	rigged(t, 8, "3", func(t *testing.T, r *rig) {
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node1 stop")
		r.shows("a! a a a a a a a")
		r.explains(id, 1, "the canary", "attrctl nodes node1")
		r.awaitEntry("node4 stop")
		r.shows("b a! a! a! a a a a")
		r.explains(id, 4, "at most 3", "--max-unavailable")
		op := r.ends(id, api.Succeeded)
		r.shows("b b b b b b b b")
		if n := op.Nodes[7]; r.store.mostGrants() != 3 || n.Before["rack"] != "a" || n.After["rack"] != "b" {
			t.Errorf("%d grants at once; the last node went from %v to %v", r.store.mostGrants(), n.Before, n.After)
		}
	})
}

func TestANodeThatNeedsNoChangeIsNotTheCanary(t *testing.T) {
	rigged(t, 6, "100%", func(t *testing.T, r *rig) {
		r.ends(r.submit(retag("b", api.Options{}, "node1", "node2", "node3")), api.Succeeded)
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node4 stop")
		r.shows("b b b a! a a")
		if n := r.op(id).Counts[api.Succeeded]; n != 3 {
			t.Errorf("%d of the 3 nodes that needed nothing are done", n)
		}
		r.ends(id, api.Succeeded)
	})
}

func TestTheBudgetHoldsAcrossOperations(t *testing.T) {
	rigged(t, 20, "10%", func(t *testing.T, r *rig) {
		var ids []string
		for pair := range slices.Chunk(r.hosts, 2) {
			ids = append(ids, r.submit(retag("b", api.Options{}, pair[0].name, pair[1].name)))
		}
		for _, id := range ids {
			r.ends(id, api.Succeeded)
		}
		if got := r.store.mostGrants(); got != 2 {
			t.Errorf("%d grants at once, want 2", got)
		}
	})
}

func TestARolloutStopsAtTheFirstFailure(t *testing.T) {
	for verb, racks := range map[string]string{"retry": "b b b b", "skip": "b a b b"} {
		rigged(t, 4, "1", func(t *testing.T, r *rig) {
			r.locked(func() { r.hosts[1].broken = true })
			id := r.submit(retag("b", api.Options{}))
			op := r.ends(id, api.Failed, api.Succeeded, api.Failed, api.Pending, api.Pending)
			if !strings.Contains(op.Message, "node2: the agent did not start") || !strings.Contains(op.Message, "attrctl op "+verb+" "+id) {
				t.Error(op.Message)
			}
			r.locked(func() { r.hosts[1].broken = false })
			r.pass(time.Minute)
			r.shows("b a a a")
			r.act(id, verb)
			r.ends(id, api.Succeeded)
			r.shows(racks)
		})
	}
}

func TestAFailureCallsOffTheNodesThatAreStillWaitingForTasks(t *testing.T) {
	rigged(t, 3, "2", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[1].broken = true })
		r.hosts[2].run("batch")
		op := r.ends(r.submit(retag("b", api.Options{})), api.Failed, api.Succeeded, api.Failed, api.Pending)
		r.shows("b a a")
		if took := op.Finished.Sub(op.Created); took > 10*time.Second {
			t.Errorf("the failure was told after %s", took)
		}
	})
}

func TestAPassedDeadlineSkipsTheNodeAndTheRestGoOn(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.hosts[1].run("batch")
		id := r.submit(retag("b", api.Options{Deadline: "1m"}))
		r.awaitEntry("node2 deactivate")
		r.hosts[1].run()
		op := r.ends(id, api.Failed, api.Skipped, api.Succeeded, api.Succeeded)
		r.shows("a b b")
		if !strings.Contains(op.Message, "1 of 3 nodes were skipped") {
			t.Error(op.Message)
		}
		r.hosts[0].run()
		r.act(id, "retry")
		r.ends(id, api.Succeeded)
	})
}

func TestABusyNodeDoesNotHoldUpIdleOnes(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		busy := r.submit(retag("b", api.Options{Deadline: "1m"}, "node1"))
		r.pass(20 * time.Second)
		r.explains(busy, 0, "waiting for 1", "attrctl op amend "+busy+" --tasks keep  # or move, or evict")

		idle := r.ends(r.submit(retag("c", api.Options{}, "node2", "node3")), api.Succeeded)
		away := idle.Finished.Sub(idle.Created)
		op := r.ends(busy, api.Failed, api.Skipped)
		r.shows("a c c")
		if waited := op.Finished.Sub(op.Created) - away; away > 10*time.Second || (waited-time.Minute).Abs() > 2*time.Second {
			t.Errorf("the idle nodes took %s, and the busy one got %s of its minute", away, waited)
		}
	})
}

func TestANodeThatYieldedGoesAheadOnceItIsIdle(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("batch")
		r.hosts[1].run("web")
		r.hosts[2].run("web")
		id := r.submit(retag("b", api.Options{}, "node1"))
		r.pass(5 * time.Second)
		// node2 takes the place while it looks idle, and then keeps it.
		r.hosts[1].run()
		r.submit(retag("b", api.Options{}, "node2"))
		r.awaitEntry("node2 deactivate")
		r.locked(func() { r.hosts[1].tasks = r.hosts[2].tasks })
		r.pass(10 * time.Second)
		r.shows("a a! a")
		r.hosts[0].run()
		if op := r.ends(id, api.Succeeded); op.Finished.Sub(op.Created) > time.Minute {
			t.Errorf("node1 waited %s", op.Finished.Sub(op.Created))
		}
	})
}

func TestNodesThatOnlyLookIdleDoNotSwapForEver(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].hidden, r.hosts[1].hidden = true, true })
		r.ends(r.submit(retag("b", api.Options{Deadline: "1m"})), api.Failed, api.Skipped, api.Skipped)
		if calls := r.seen(" deactivate"); len(calls) > 4 {
			t.Errorf("%q", calls)
		}
	})
}

func TestNoNodeYieldsToOneThatCouldNotUseThePlace(t *testing.T) {
	rigged(t, 4, "3", func(t *testing.T, r *rig) {
		for _, h := range r.hosts[:3] {
			h.run("web")
			r.submit(retag("b", api.Options{Deadline: "1m"}, h.name))
		}
		r.pass(time.Second)
		r.ends(r.submit(retag("b", api.Options{MaxUnavailable: "1"}, "node4")), api.Succeeded)
		if calls := r.seen(" deactivate"); len(calls) > 5 {
			t.Errorf("the busy nodes went in and out of service: %q", calls)
		}
	})
}

func TestAnOfflineNodeIsSkippedAndReported(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		r.hosts[0].stop()
		op := r.ends(r.submit(retag("b", api.Options{})), api.Failed, api.Skipped, api.Succeeded, api.Succeeded)
		if !strings.Contains(op.Message, "node1: the node is offline") || op.Finished.Sub(op.Created) > 10*time.Second {
			t.Errorf("%s, after %s", op.Message, op.Finished.Sub(op.Created))
		}
		r.hosts[0].start()
		r.pass(time.Minute)
		r.shows("a b b")
	})
}

func TestANodeThatIsSlowToPollAgainIsNotSkipped(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		r.pass(time.Minute)
		r.hosts[0].stop()
		r.pass(0)
		r.write(func(tx *state.Tx) {
			tx.BeginPoll("node1")
			tx.EndPoll("node1", false)
		})
		id := r.submit(retag("b", api.Options{}))
		r.pass(8 * time.Second)
		r.hosts[0].start()
		r.ends(id, api.Succeeded, api.Succeeded, api.Succeeded)
	})
}

func TestAGrantThatNeverReachedItsNodeIsTakenBack(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		id := r.submit(retag("b", api.Options{}))
		r.until("node1 is granted", func() bool { r.pass(0); return r.op(id).Nodes[0].State == api.Running })
		r.hosts[0].stop()
		r.ends(id, api.Failed, api.Skipped, api.Succeeded)
		r.hosts[0].start()
		r.pass(time.Minute)
		r.shows("a b")
		r.act(id, "retry")
		r.ends(id, api.Succeeded)
	})
}

// vanish starts a rollout, and kills node1's nodeagent once the diary has entry.
func vanish(r *rig, entry string) (id string) {
	id = r.submit(retag("b", api.Options{}))
	r.awaitEntry(entry)
	r.hosts[0].stop()
	r.pass(10 * time.Minute)
	return id
}

func TestAVanishedNodeKeepsItsGrantUntilItReturns(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		id := vanish(r, "node1 stop")
		r.shows("a! a")
		release := "attrctl op release " + id + " node1"
		r.explains(id, 0, "keeps its grant", release)
		r.explains(id, 1, "the canary", release)
		other := r.submit(retag("c", api.Options{}, "node1"))
		r.pass(time.Minute)
		r.explains(other, 0, id+" changes this node first", "attrctl op show "+id)
		if n, _ := r.plane.Query.Node("node1"); n.State != api.NodeOffline || n.Grant == nil || n.Grant.Operation != id {
			t.Errorf("node1 shows as %+v", n)
		}
		refusal(t, r.plane.Nodes.Forget("node1"), fault.Conflict, "holds a grant")
		r.hosts[0].start()
		r.ends(id, api.Succeeded)
		r.ends(other, api.Succeeded)
		r.shows("c b")
	})
}

func TestTheWaitForTheBudgetNamesAVanishedNode(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		first := r.submit(retag("b", api.Options{}, "node1"))
		r.awaitEntry("node1 stop")
		r.hosts[0].stop()
		second := r.submit(retag("b", api.Options{}, "node2"))
		r.pass(time.Minute)
		r.explains(second, 0, "budget", "attrctl op release "+first+" node1")
	})
}

func TestReleaseFreesTheBudgetAndAttrctlReactivates(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		id := vanish(r, "node1 deactivate")
		r.act(id, "release")
		r.ends(id, api.Failed, api.Skipped, api.Succeeded)
		r.shows("a b")
		// All that is left to the node is to give the change up.
		r.hosts[0].start()
		r.pass(time.Minute)
		r.shows("a b")
		r.ends(id, api.Failed, api.Skipped, api.Succeeded)
	})
}

func TestALateResultCounts(t *testing.T) {
	for name, finishedAlone := range map[string]bool{"finished on its return": false, "finished but never told": true} {
		t.Run(name, func(t *testing.T) {
			rigged(t, 2, "1", func(t *testing.T, r *rig) {
				id := vanish(r, "node1 stop")
				if h := r.hosts[0]; finishedAlone {
					r.locked(func() { h.decide(h.journal, change.Control{}) })
					h.results[h.journal.ID], h.journal = h.journal.Result, nil
				}
				r.act(id, "release", "node1")
				r.ends(id, api.Failed, api.Skipped, api.Succeeded)
				r.hosts[0].start()
				r.pass(5 * time.Second)
				r.ends(id, api.Succeeded, api.Succeeded, api.Succeeded)
				r.shows("b b")

				back, err := r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, id, api.Options{})
				r.must(err)
				r.ends(back.ID, api.Succeeded)
				r.shows("a a")
			})
		})
	}
}

func TestOperationsThatOverlapOnANodeRunInOrder(t *testing.T) {
	rigged(t, 3, "3", func(t *testing.T, r *rig) {
		r.hosts[1].run("batch")
		first := r.submit(retag("b", api.Options{}, "node1", "node2"))
		second := r.submit(retag("c", api.Options{Tasks: change.Keep}, "node2", "node3"))
		r.pass(time.Minute)
		r.shows("b a! c")
		r.explains(second, 0, first, "attrctl op show")
		r.hosts[1].run()
		if n := r.ends(second, api.Succeeded).Nodes[0]; n.Before["rack"] != "b" {
			t.Errorf("the second operation found %v", n.Before)
		}
		r.shows("b c c")
	})
}
