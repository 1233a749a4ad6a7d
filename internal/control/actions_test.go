package control

import (
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
)

func TestPauseAndFreezeStartNoFurtherNode(t *testing.T) {
	freeze := func(on bool) func(*rig, string) {
		return func(r *rig, _ string) {
			_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: on, Reason: "outage"})
			r.must(err)
		}
	}
	verb := func(verb string) func(*rig, string) { return func(r *rig, id string) { r.act(id, verb) } }
	for hint, c := range map[string]struct {
		halt, lift func(*rig, string)
		why        string
	}{
		"attrctl op resume":    {verb("pause"), verb("resume"), "paused"},
		"attrctl freeze --off": {freeze(true), freeze(false), "frozen by admin: outage"},
	} {
		t.Run(hint, func(t *testing.T) {
			rigged(t, 3, "1", func(_ *testing.T, r *rig) {
				id := r.submit(retag("b", api.Options{}))
				r.awaitEntry("node1 stop")
				c.halt(r, id)
				r.restartServer()
				r.pass(10 * time.Minute)
				r.shows("b a a")
				r.explains(id, 1, c.why, hint)
				c.lift(r, id)
				r.ends(id, api.Succeeded)
			})
		})
	}
}

func TestCancelGivesUpOnAllButANodeThatHasStopped(t *testing.T) {
	rigged(t, 4, "2", func(t *testing.T, r *rig) {
		r.hosts[2].run("web")
		r.hosts[3].run("web")
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node2 stop")
		r.act(id, "cancel")
		r.ends(id, api.Cancelled, api.Succeeded, api.Succeeded, api.Cancelled, api.Cancelled)
		r.shows("b b a a")
		_, err := r.plane.Ops.Act(admin, id, "retry", api.ActionArgs{})
		refusal(t, err, fault.Conflict, "was cancelled")
	})
}

func TestSkipCallsOffANodeThatIsWaiting(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		r.hosts[0].run("web")
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node1 deactivate")
		r.act(id, "skip", "node1")
		r.ends(id, api.Succeeded, api.Cancelled, api.Succeeded)
		r.shows("a b")
	})
}

func TestAmendReachesANodeThatIsWaiting(t *testing.T) {
	for name, c := range map[string]struct {
		args api.ActionArgs
		want api.State
	}{
		"keep":     {api.ActionArgs{Options: api.Options{Tasks: change.Keep}}, api.Succeeded},
		"evict":    {api.ActionArgs{Options: api.Options{Tasks: change.Evict}}, api.Succeeded},
		"deadline": {api.ActionArgs{Options: api.Options{Deadline: "10s"}}, api.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			rigged(t, 1, "1", func(t *testing.T, r *rig) {
				r.hosts[0].run("web")
				id := r.submit(retag("b", api.Options{}))
				r.pass(time.Minute)
				r.amend(id, c.args.Options)
				op := r.ends(id, c.want)
				if drained := len(r.seen("drain")) > 0; drained != (name == "evict") || op.Finished.Sub(op.Created) > 70*time.Second {
					t.Errorf("%q took %s", r.seen(""), op.Finished.Sub(op.Created))
				}
				r.restartServer()
				if s := r.op(id).Actions; len(s) != 1 || s[0].By != "admin" || s[0].Verb != "amend" || s[0].Tasks != c.args.Tasks {
					t.Errorf("on record: %+v", s)
				}
			})
		})
	}
}

func TestAmendWidensTheBudget(t *testing.T) {
	rigged(t, 4, "1", func(t *testing.T, r *rig) {
		id := r.submit(retag("b", api.Options{}))
		r.amend(id, api.Options{MaxUnavailable: "75%"})
		if r.ends(id, api.Succeeded); r.store.mostGrants() != 3 {
			t.Errorf("%d grants at once, want 3", r.store.mostGrants())
		}
	})
}

func TestActionsThatMakeNoSenseAreRefusedAndChangeNothing(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.hosts[1].run("web")
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node2 deactivate")
		node1 := []string{"node1"}
		for _, c := range []struct {
			verb string
			args api.ActionArgs
			kind fault.Kind
			text string
		}{
			{"cancel", api.ActionArgs{Nodes: node1}, fault.Invalid, "takes no nodes"},
			{"retry", api.ActionArgs{Options: api.Options{Tasks: change.Evict}}, fault.Invalid, "only amend"},
			{"amend", api.ActionArgs{}, fault.Invalid, "needs one of"},
			{"amend", api.ActionArgs{Options: api.Options{Deadline: "soon"}}, fault.Invalid, "want a duration"},
			{"amend", api.ActionArgs{Options: api.Options{EvictAfter: "1m"}}, fault.Invalid, "unless tasks is evict"},
			{"amend", api.ActionArgs{Options: api.Options{MaxUnavailable: "0"}}, fault.Invalid, "want a count"},
			{"retry", api.ActionArgs{}, fault.Conflict, "no node"},
			{"retry", api.ActionArgs{Nodes: node1}, fault.Conflict, "node1 is succeeded"},
			{"skip", api.ActionArgs{Nodes: node1}, fault.Conflict, "changed already"},
			{"skip", api.ActionArgs{Nodes: []string{"node9"}}, fault.NotFound, "does not touch"},
			{"release", api.ActionArgs{}, fault.Conflict, "no offline node"},
			{"release", api.ActionArgs{Nodes: node1}, fault.Conflict, "holds no grant"},
		} {
			_, err := r.plane.Ops.Act(admin, id, c.verb, c.args)
			refusal(t, err, c.kind, c.text)
		}
		_, err := r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, id, api.Options{})
		refusal(t, err, fault.Conflict, "has not ended")
		r.hosts[1].run()
		if op := r.ends(id, api.Succeeded); len(op.Actions) > 0 {
			t.Errorf("on record: %+v", op.Actions)
		}
		_, err = r.plane.Ops.Act(admin, id, "pause", api.ActionArgs{})
		refusal(t, err, fault.Conflict, "has ended")
	})
}

func TestUndoGivesEachNodeItsOwnValueBack(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		undo := func(id string) string {
			op, err := r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, id, api.Options{})
			r.must(err)
			return op.ID
		}
		r.ends(r.submit(retag("c", api.Options{}, "node2")), api.Succeeded)
		r.locked(func() { r.hosts[2].broken = true })
		id := r.submit(retag("b", evicting))
		r.ends(id, api.Failed)
		r.shows("b b a")

		back := r.ends(undo(id), api.Succeeded, api.Succeeded, api.Succeeded)
		r.shows("a c a")
		if n, _ := r.plane.Query.Node("node1"); len(n.Layers) > 0 || back.Undoes != id || back.Request.Tasks == change.Evict {
			t.Errorf("node1 has the layers %v after %+v", n.Layers, back)
		}
		r.ends(undo(back.ID), api.Succeeded)
		r.shows("b b a")
	})
}

func TestADryRunAsksTheNodesAndChangesNothing(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.hosts[1].stop()
		op, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin, DryRun: true}, retag("b", evicting))
		r.must(err)
		if !op.DryRun || !op.Nodes[0].Plan.Evicts() || !strings.Contains(op.Nodes[1].Error, "offline") {
			t.Errorf("%+v", op)
		}
		if r.pass(time.Minute); len(r.seen("")) > 0 || len(r.allOperations()) > 0 {
			t.Errorf("%q", r.seen(""))
		}
	})
}
