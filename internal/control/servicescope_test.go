package control

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
)

// maintainer makes the token ci, which may maintain the nodes of team-a.
func (r *rig) maintainer(nodes int) auth.Identity {
	r.t.Helper()
	_, err := r.plane.Ops.CreateToken(admin, api.TokenRequest{Name: "ci", Kind: "automation", Scope: api.Scope{Prefix: "team-a", MaxNodes: nodes, Maintain: true}})
	r.must(err)
	return r.plane.state.Snapshot().Token("ci").Identity
}

func (r *rig) requestAs(by auth.Identity, request api.Request) string {
	r.t.Helper()
	return r.started(r.plane.Ops.Submit(context.Background(), ops.Submission{By: by}, request))
}

// holdCordons cordons an offline node, and starts an uncordon that waits for it. Later cordons and drains wait behind that.
func (r *rig) holdCordons(by auth.Identity, h *fakeHost) {
	r.t.Helper()
	r.ends(r.requestAs(by, action(api.ActionCordon, h.name)), api.Succeeded)
	h.stop()
	r.pass(pollGap + time.Second)
	r.requestAs(by, action(api.ActionUncordon, h.name))
}

func TestADrainThatWaitsOutlastsItsNodeBecomingUnmanaged(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		r.holdCordons(admin, r.hosts[0])
		drain := r.submit(action(api.ActionDrain, "node1"))
		r.pass(time.Second)
		r.must(r.plane.Nodes.Forget("node1"))
		r.ends(drain, api.Failed, api.Skipped)
		r.lists("node1:unmanaged,cordoned")
	})
}

func TestAutomationUndoesNoCordonOrDrainThatWasStillWaiting(t *testing.T) {
	for _, a := range []api.Action{api.ActionCordon, api.ActionDrain} {
		rigged(t, 1, "1", func(_ *testing.T, r *rig) {
			r.apply("team-a: {nodes: [node1]}")
			r.settles("team-a")
			ci := r.maintainer(1)
			r.holdCordons(ci, r.hosts[0])
			admins := r.submit(action(a, "node1"))
			r.requestAs(ci, action(api.ActionUncordon, "node1"))
			r.pass(time.Second)
			r.hosts[0].start()
			r.ends(admins, api.Succeeded)
			r.pass(time.Minute)
			r.cordoned("node1")
		})
	}
}

func TestARevokedTokensMaintenanceKeepsToItsScope(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.apply("team-a: {nodes: [node1]}")
		r.settles("team-a")
		ci := r.maintainer(1)
		r.locked(func() { r.hosts[0].lag = time.Minute })
		r.apply("other: {nodes: [node1]}")
		id := r.requestAs(ci, maintain(api.Options{}, "node1"))
		r.must(r.plane.Ops.RevokeToken(admin, ci.Name))
		r.restartServer()
		if op := r.ends(id, api.Failed, api.Skipped); !strings.Contains(op.Nodes[0].Error, "token ci") {
			t.Error(op.Nodes[0].Error)
		}
		r.ranHooks(0)
	})
}

func TestANodeThatATokenHasCordonedCountsUntilItLiftsThat(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		ci := r.maintainer(1)
		r.ends(r.started(r.applyAs(ci, "team-a: {nodes: [node1]}", false)), api.Succeeded)
		r.ends(r.requestAs(ci, action(api.ActionCordon, "node1")), api.Succeeded)
		r.ends(r.started(r.plane.Ops.DeleteSubcluster(t.Context(), ops.Submission{By: ci}, "team-a", api.Options{})), api.Succeeded)
		r.settles("- -")
		_, err := r.applyAs(ci, "team-a: {nodes: [node2]}", false)
		refusal(t, err, fault.TokenLimit, "cordoned counts too")

		r.ends(r.requestAs(ci, action(api.ActionUncordon, "node1")), api.Succeeded)
		r.ends(r.started(r.applyAs(ci, "team-a: {nodes: [node2]}", false)), api.Succeeded)
	})
}
