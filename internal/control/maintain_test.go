package control

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
)

// maintain returns the request that runs the hook patch on the nodes, or on all.
func maintain(options api.Options, nodes ...string) api.Request {
	return api.Request{Nodes: nodes, Selector: "rack", Patch: api.Patch{Action: api.ActionMaintain, Hook: "patch", Options: options}}
}

func take(action api.Action, nodes ...string) api.Request {
	return service(action, api.Options{}, nodes...)
}

// cordoned fails unless just these nodes are.
func (r *rig) cordoned(want ...string) {
	r.t.Helper()
	var got []string
	for _, h := range r.hosts {
		if r.node(h.name).Cordon != nil {
			got = append(got, h.name)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%q are cordoned, want %q after %q", got, want, r.seen(""))
	}
}

func (r *rig) ranHooks(want int) {
	r.t.Helper()
	if got := r.seen(" hook"); len(got) != want {
		r.t.Fatalf("the hook ran on %q, want %d runs", got, want)
	}
}

func TestMaintenanceTakesNodesInTurnAndKeepsOthersCordons(t *testing.T) {
	rigged(t, 4, "2", func(t *testing.T, r *rig) {
		r.ends(r.submit(take(api.ActionCordon, "node4")), api.Succeeded)
		id := r.submit(maintain(api.Options{}))
		r.awaitEntry("node1 hook")
		r.pass(hookTime / 2)
		r.cordoned("node1", "node4")
		r.explains(id, 1, "waiting for the canary", "")
		r.awaitEntry("node2 hook")
		r.ends(r.submit(take(api.ActionCordon, "node2")), api.Succeeded)
		r.restartServer()
		op := r.ends(id, api.Succeeded)
		r.ranHooks(4)
		r.cordoned("node2", "node4")
		r.shows("a a! a a!")
		if n := op.Nodes[3]; n.Hook.Output != "patched\uFFFD" || !strings.Contains(strings.Join(n.Notes, ""), "stays cordoned") || r.store.mostGrants() != 2 {
			t.Errorf("node4 has %+v and %q, after %d grants at once", n.Hook, n.Notes, r.store.mostGrants())
		}
		_, err := r.plane.Ops.Undo(context.Background(), ops.Submission{By: admin}, id, api.Options{})
		refusal(t, err, fault.Conflict, "cannot be undone")
	})
}

func TestAFailedHookStopsTheRestAndARetryLiftsItsCordon(t *testing.T) {
	rigged(t, 3, "1", func(_ *testing.T, r *rig) {
		r.locked(func() { r.hosts[1].broken = true })
		id := r.submit(maintain(api.Options{}))
		r.ends(id, api.Failed, api.Succeeded, api.Failed, api.Pending)
		r.cordoned("node2")
		r.shows("a a! a")
		r.locked(func() { r.hosts[1].broken = false })
		r.act(id, "retry")
		r.ends(id, api.Succeeded)
		r.cordoned()
		r.shows("a a a")
	})
}

func TestAPauseBeginsNoFurtherHook(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		r.hosts[0].run("batch")
		id := r.submit(maintain(api.Options{}, "node1"))
		r.awaitEntry("node1 deactivate")
		r.act(id, "pause")
		r.hosts[0].run()
		r.pass(time.Minute)
		r.ranHooks(0)
		r.shows("a a")
		r.act(id, "resume")
		r.ends(id, api.Succeeded)
		r.ranHooks(1)
	})
}

func TestANodeWithoutTheHookIsRefusedBeforeAnyIsCleared(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[2].hooks = nil })
		r.hosts[0].run("web")
		request := maintain(api.Options{Tasks: change.Evict})
		plan, err := r.plane.Ops.Submit(context.Background(), ops.Submission{By: admin, DryRun: true}, request)
		r.must(err)
		if !strings.Contains(plan.Nodes[2].Error, `no hook "patch"`) || plan.Nodes[0].Plan.Method != change.RunHook {
			t.Errorf("the plan is %+v", plan.Nodes)
		}
		r.ends(r.submit(request), api.Failed, api.Pending, api.Pending, api.Failed)
		if done := r.seen(""); len(done) > 0 {
			t.Errorf("%q was done", done)
		}
	})
}

func TestANodeagentThatIgnoresTheHookIsNotTakenToHaveRunIt(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].ignoresHooks = true })
		r.hosts[0].run("web")
		op := r.ends(r.submit(maintain(api.Options{Tasks: change.Evict})), api.Failed)
		if !strings.Contains(op.Message, "too old") || len(r.seen("")) > 0 {
			t.Errorf("%s, after %q", op.Message, r.seen(""))
		}
	})
}

func TestOnlyTheNameOfAHookIsAccepted(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		for want, patch := range map[string]api.Patch{
			"needs the name":    {Action: api.ActionMaintain},
			"and no other":      {Action: api.ActionDrain, Hook: "patch"},
			"is not the name":   {Action: api.ActionMaintain, Hook: "patch --now"},
			"with no tasks":     {Action: api.ActionMaintain, Hook: "patch", Options: api.Options{Tasks: change.Keep}},
			"cannot be combine": {Action: api.ActionMaintain, Hook: "patch", NewID: true},
		} {
			_, err := r.plane.Ops.Submit(context.Background(), ops.Submission{By: admin}, api.Request{Nodes: []string{"node1"}, Patch: patch})
			refusal(t, err, fault.Invalid, want)
		}
	})
}

func TestARebootingNodeNeedsNoAttentionAndStaysCordonedUnderANewID(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		id, h := r.submit(maintain(api.Options{})), r.hosts[0]
		r.awaitEntry("node1 hook")
		h.crash()
		r.pass(10 * time.Minute)
		r.restartServer()
		r.pass(10 * time.Minute)
		r.needsAttention()
		r.explains(id, 0, "as for a reboot", "")
		_, err := r.plane.Ops.Act(admin, id, "release", api.ActionArgs{})
		refusal(t, err, fault.Conflict, "no offline node")

		r.locked(func() { h.image, h.deactivated, h.journal.stopped = "-2", false, time.Now() })
		h.boot()
		r.pass(hookTime / 2)
		r.shows("a! a")
		r.ends(id, api.Succeeded)
		r.ranHooks(2)
		r.shows("a a")
	})
}

func TestANodeThatNeverReturnsFailsAndIsStranded(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		id := r.submit(maintain(api.Options{Deadline: "10m"}))
		r.awaitEntry("node1 hook")
		r.hosts[0].crash()
		r.pass(9 * time.Minute)
		r.needsAttention()
		r.pass(2 * time.Minute)
		r.needsAttention("node_stranded node1: attrctl op release "+id+" node1", "operation_failed operation "+id+": attrctl op show "+id)

		r.hosts[0].boot()
		r.pass(time.Minute)
		r.ends(id, api.Failed, api.Failed, api.Pending)
		r.shows("a! a")
		r.act(id, "retry")
		r.ends(id, api.Succeeded)
		r.shows("a a")
	})
}

func TestMaintenanceGoesOnOnlyOnceTheServiceIsHealthyAgain(t *testing.T) {
	rigged(t, 4, "1", func(t *testing.T, r *rig) {
		serveChecked(r, time.Second, r.hosts[1], r.hosts[3])
		r.hosts[2].run("a", "b") // which puts it after node2
		id := r.submit(maintain(api.Options{Tasks: change.Evict}, "node2", "node3"))
		r.awaitEntry("node3 drain")
		if r.healthy() != 2 {
			t.Errorf("node3 was cleared while web was short: %q", r.seen(""))
		}
		r.stops(id, api.Succeeded, 2)

		r.locked(func() { r.relaunch = 0 })
		op := r.stops(r.submit(maintain(api.Options{Tasks: change.Evict}, "node4")), api.Failed, 1)
		if !strings.Contains(op.Message, "every node has run its hook, but") {
			t.Error(op.Message)
		}
	})
}

func TestASubclusterWithNoRoomBorrowsAFreeNodeAndGivesOneBack(t *testing.T) {
	rigged(t, 4, "1", func(t *testing.T, r *rig) {
		r.apply("a: {size: 1}, b: {min: 1, max: 2}")
		r.settles("a b - -")
		r.ends(r.submit(maintain(api.Options{Tasks: change.Evict}, "node1")), api.Succeeded)
		r.settles("a b - -")

		r.hosts[0].run("batch")
		id := r.submit(maintain(api.Options{Tasks: change.Evict}, "node1"))
		r.awaitEntry("node1 drain")
		if got := r.groups(); got != "a b a -" {
			t.Errorf("at the eviction the groups were %q", got)
		}
		r.ends(id, api.Succeeded)
		r.settles("a b - -")
	})
}

func TestAutomationsMaintenanceBorrowsOnlyWithinItsLimit(t *testing.T) {
	for _, limit := range []int{2, 3} {
		rigged(t, 4, "100%", func(t *testing.T, r *rig) {
			r.apply("team-a-a: {size: 1}, team-a-b: {size: 1}")
			r.settles("team-a-a team-a-b - -")
			scope := api.Scope{Prefix: "team-a", MaxNodes: limit, Maintain: true}
			_, err := r.plane.Ops.CreateToken(admin, api.TokenRequest{Name: "ci", Kind: "automation", Scope: scope})
			r.must(err)
			r.hosts[0].run("batch1")
			r.hosts[1].run("batch2")
			by := ops.Submission{By: r.plane.state.Snapshot().Token("ci").Identity}
			id, held := r.started(r.plane.Ops.Submit(context.Background(), by, maintain(api.Options{Tasks: change.Evict}, "node1", "node2"))), 0
			r.until("the maintenance ends", func() bool {
				held = max(held, strings.Count(r.groups(), "team-a"))
				return r.op(id).State.Ended()
			})
			if r.ranHooks(2); held != limit {
				t.Errorf("with a limit of %d, the token held %d nodes", limit, held)
			}
		})
	}
}

func TestTwoSubclustersThatBorrowTakeNoNodeFromAThird(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		r.apply("a: {size: 1}, b: {size: 1}, c: {max: 1, cooldown: 1s}")
		_, err := r.plane.Subclusters.Demand(admin, "c", api.Demand{Nodes: 1, TTL: "24h"})
		r.must(err)
		r.settles("a b c -")
		r.hosts[0].run("batch1")
		r.hosts[1].run("batch2")
		id := r.submit(maintain(api.Options{Tasks: change.Evict}, "node1", "node2"))
		r.until("the maintenance ends", func() bool {
			if got := r.groups(); strings.Fields(got)[2] != "c" {
				t.Fatalf("the groups are %q", got)
			}
			return r.op(id).State.Ended()
		})
		r.ranHooks(2)
	})
}

func TestAnUncordonWaitsForAHostThatIsBooting(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		r.ends(r.submit(take(api.ActionCordon, "node1", "node2")), api.Succeeded)
		r.hosts[0].crash()
		r.hosts[1].crash()
		id := r.submit(take(api.ActionUncordon, "node1", "node2"))
		r.pass(4 * time.Minute)
		r.hosts[0].boot()
		r.ends(id, api.Failed, api.Succeeded, api.Skipped)
		r.shows("a a!")
	})
}

func TestAutomationMaintainsOnlyItsOwnNodesAndOnlyIfAllowed(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		r.apply("other: {nodes: [node1]}, team-a: {nodes: [node2]}")
		r.settles("other team-a -")
		_, err := r.plane.Ops.CreateToken(admin, api.TokenRequest{Name: "ci", Kind: "automation", Scope: api.Scope{Prefix: "team-a", MaxNodes: 3, Maintain: true}})
		r.must(err)
		allowed := r.plane.state.Snapshot().Token("ci").Identity
		ask := func(by auth.Identity, request api.Request) (api.Operation, error) {
			return r.plane.Ops.Submit(context.Background(), ops.Submission{By: by}, request)
		}
		refused := func(by auth.Identity, request api.Request, why string) {
			t.Helper()
			_, err := ask(by, request)
			refusal(t, err, fault.Forbidden, why)
		}
		evict := api.Options{Tasks: change.Evict}
		refused(teamA, take(api.ActionCordon, "node2"), "--maintain")
		refused(allowed, maintain(evict), "node1")
		refused(allowed, take(api.ActionDrain, "node3"), "node3")
		refused(allowed, maintain(api.Options{EvictTogether: true}, "node2"), "evict_together")
		refused(allowed, api.Request{Nodes: []string{"node3"}, Patch: api.Patch{Role: "team-a", Options: evict}}, "evict tasks")
		for _, request := range []api.Request{maintain(evict, "node2"), take(api.ActionDrain, "node2"), take(api.ActionUncordon, "node2"), take(api.ActionCordon, "node2")} {
			r.ends(r.started(ask(allowed, request)), api.Succeeded)
		}
		r.ends(r.submit(take(api.ActionCordon, "node2")), api.Succeeded)
		refused(allowed, take(api.ActionUncordon, "node2"), "the cordon that admin has put")

		// The node changes hands ahead of the hook's turn.
		r.locked(func() { r.hosts[1].lag = time.Minute })
		r.apply("other: {nodes: [node1, node2]}")
		r.ends(r.started(ask(allowed, maintain(evict, "node2"))), api.Failed, api.Skipped)
		r.ranHooks(1)
	})
}
