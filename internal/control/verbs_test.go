package control

import (
	"context"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
)

func TestVerbsNeedAGrantAndTheNodesOwnAgent(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		id := r.submit(retag("b", api.Options{}, "node1"))
		r.pass(5 * time.Second)
		call := func(node string, verb api.Verb, grant, agent string) error {
			_, err := r.plane.Nodes.Call(t.Context(), node, verb, api.Call{GrantID: grant, AgentID: agent})
			return err
		}
		grant, calls := id+".1", len(r.seen(""))

		r.must(call("node2", api.Observe, "", "agent-node2"))
		refusal(t, call("node2", api.Observe, "", "agent-node1"), fault.Conflict, "not known as the agent of node2")
		for _, verb := range []api.Verb{api.Deactivate, api.Drain, api.Reserve, api.Reactivate} {
			refusal(t, call("node2", verb, "", "agent-node2"), fault.NoGrant, "holds no grant")
			refusal(t, call("node2", verb, grant, "agent-node1"), fault.NoGrant, "holds no grant")
			refusal(t, call("node1", verb, id+".0", "agent-node1"), fault.NoGrant, "holds no grant")
			refusal(t, call("node1", verb, grant, "agent-node2"), fault.Conflict, "not known as the agent of node1")
			refusal(t, call("node1", verb, grant, ""), fault.Conflict, "not known as the agent of node1")
		}
		refusal(t, call("node1", api.Drain, grant, "agent-node1"), fault.Conflict, "does not evict")
		if got := r.seen(""); len(got) != calls {
			t.Errorf("the master got %q", got[calls:])
		}

		r.act(id, "release", "node1")
		refusal(t, call("node1", api.Deactivate, grant, "agent-node1"), fault.NoGrant, "holds no grant")
		r.pass(5 * time.Second)
		r.shows("a a")
	})
}

func TestANodeCannotSpeakForAnother(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		id := r.submit(retag("b", api.Options{}, "node1"))
		r.pass(5 * time.Second)
		refusal(t, r.plane.Nodes.Report(context.Background(), "node2", api.Report{
			Status: &change.Status{Agent: &change.AgentView{State: change.State{AgentID: "agent-node1"}}},
			Result: &change.Result{ID: id + ".1", Outcome: change.Applied},
		}), fault.Conflict, "is on node1")
		if n, _ := r.plane.Query.Node("node2"); n.AgentID != "agent-node2" || n.Ready || r.op(id).Nodes[0].State != api.Running {
			t.Errorf("node2 is %+v, and the operation %+v", n, r.op(id))
		}

		node2 := auth.Identity{Kind: auth.Node, Name: "node2"}
		for _, request := range []api.Request{
			retag("c", api.Options{}, "node1"), retag("c", api.Options{}), retag("c", api.Options{MaxUnavailable: "9"}, "node2"),
			{Nodes: []string{"node2"}, Patch: api.Patch{Role: "web"}},
			{Nodes: []string{"node2"}, Patch: api.Patch{NewID: true}},
			{Nodes: []string{"node2"}, Patch: api.Patch{Unpublish: []string{"os"}}},
			retag("c", api.Options{Tasks: change.Evict, EvictTogether: true}, "node2"),
		} {
			_, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: node2}, request)
			refusal(t, err, fault.Forbidden, "only its own")
		}
		_, err := r.plane.Query.Operation(t.Context(), node2, id, 0)
		refusal(t, err, fault.Forbidden, "only the operations that it started")
	})
}

func TestACallThatHangsForOneNodeLeavesNoOtherCordonUnkept(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		r.ends(r.submit(api.Request{Selector: "rack", Patch: api.Patch{Action: api.ActionCordon}}), api.Succeeded)
		r.locked(func() { r.stalled = "agent-node1" })
		r.pass(10 * time.Second)
		r.locked(func() { r.hosts[1].deactivated = false })
		r.pass(10 * time.Second)
		r.shows("a! a!")
	})
}
