package control

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

// crash takes a host away from both attrctl and Mesos, and boot brings it back.
func (h *fakeHost) crash() {
	h.stop()
	h.rig.locked(func() { h.lost = true })
}

func (h *fakeHost) boot() {
	h.rig.locked(func() { h.lost = false })
	h.start()
}

// needsAttention fails unless the status has just these problems, each as "KIND SUBJECT: NEXT".
func (r *rig) needsAttention(want ...string) {
	r.t.Helper()
	r.pass(time.Second)
	status := r.plane.Query.Status()
	var got []string
	for _, p := range status.Problems {
		got = append(got, fmt.Sprintf("%s %s: %s", p.Kind, p.Subject, p.Next))
	}
	if !slices.Equal(got, want) || status.OK != (len(want) == 0) {
		r.t.Fatalf("the status has\n%+v\nwant %q", status.Problems, want)
	}
}

func TestAnAgentThatSomeoneElseDrainedIsNotInService(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		r.needsAttention()
		r.locked(func() { r.hosts[0].deactivated, r.hosts[0].drain = true, change.Drained })
		r.needsAttention("node_no_offers node1: attrctl uncordon node1")
		if n, _ := r.plane.Query.Node("node1"); n.Ready || !strings.Contains(n.NoOffers, "drained") {
			t.Errorf("the node shows as %+v", n)
		}
		r.ends(r.apply("a: {size: 1}"), api.Succeeded)
		r.settles("- a -")

		r.locked(func() { r.hosts[1].deactivated = true })
		r.pass(11 * time.Minute)
		if a := r.subcluster("a"); a.Shortfall != 1 || a.Members[0].State != "no_offers" || r.groups() != "- a -" {
			t.Errorf("the groups are %q, and a is %+v", r.groups(), a)
		}
	})
}

func TestASilentNodeagentIsNoReasonToReplaceAMember(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 2, tasks: evict, replace_after: 1m}"), api.Succeeded)
		r.hosts[0].stop()
		r.hosts[1].stop()
		r.pass(2 * time.Minute)
		if a := r.subcluster("a"); r.groups() != "a a - -" || a.Shortfall != 0 {
			t.Fatalf("the groups are %q, and a is %+v", r.groups(), a)
		}
		const next = ": run `nodeagent doctor` on the host"
		r.needsAttention("node_offline node1"+next, "node_offline node2"+next)
	})
}

func TestAMemberThatStaysCordonedIsReplaced(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 1, replace_after: 1m}"), api.Succeeded)
		r.ends(r.submit(api.Request{Nodes: []string{"node1"}, Patch: api.Patch{Action: api.ActionCordon}}), api.Succeeded)
		if r.pass(50 * time.Second); r.groups() != "a -" {
			t.Fatalf("ahead of time the groups are %q", r.groups())
		}
		r.settles("a a")
		r.needsAttention()
	})
}

func TestManyNodesGoingAtOnceMovesNothing(t *testing.T) {
	rigged(t, 6, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 3, replace_after: 1m}"), api.Succeeded)
		for _, h := range r.hosts[:3] {
			h.crash()
		}
		r.pass(2 * time.Minute)
		if first := r.plane.Query.Status().Problems[0]; r.groups() != "a a a - - -" || !strings.Contains(first.Cause, "3 of 6 nodes are cut off") {
			t.Fatalf("the groups are %q, and the status begins with %+v", r.groups(), first)
		}
		r.hosts[2].boot()
		r.settles("a a a a a -")
	})
}

func TestARetiredHostDoesNotStayAProblem(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		r.hosts[0].crash()
		r.needsAttention("node_lost node1: attrctl node forget node1")
		r.pass(time.Hour + time.Minute)
		r.needsAttention()
	})
}

func TestStatusNamesOperationsThatGoNowhere(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		r.hosts[0].run("web")
		id := r.submit(retag("b", api.Options{Deadline: "5m"}))
		r.needsAttention()
		r.pass(time.Minute)
		r.needsAttention("operation_stuck operation " + id + ": " + r.op(id).Nodes[0].Hint)
		r.act(id, "pause")
		r.needsAttention("operation_paused operation " + id + ": attrctl op resume " + id)
		r.act(id, "resume")
		r.ends(id, api.Failed)
		r.needsAttention("operation_failed operation " + id + ": attrctl op show " + id)
		r.ends(r.submit(retag("b", api.Options{Tasks: change.Keep})), api.Succeeded)
		r.needsAttention()

		_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: true})
		r.must(err)
		r.needsAttention("frozen cluster: attrctl freeze --off")
	})
}

func TestStatusNamesWhereMesosDiffersFromTheRecords(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {nodes: [node1, node2]}, b: {nodes: []}"), api.Succeeded)
		for i, text := range []string{"rack:a;subcluster:b", "rack:a", "rack:a;subcluster:b", "rack:a;subcluster:c"} {
			list, err := attributes.Parse(text)
			r.must(err)
			r.locked(func() { r.hosts[i].attributes = list })
		}
		r.needsAttention(
			"node_differs node1: attrctl subcluster move node1 b",
			"node_differs node2: attrctl node repair node2",
			"node_differs node3: attrctl subcluster move node3 b",
			"node_differs node4: attrctl subcluster adopt c",
			"subcluster sub-cluster a: attrctl subcluster show a",
		)
		if n, _ := r.plane.Query.Node("node1"); n.State != api.NodeDrifted || r.subcluster("a").Ready != 0 {
			t.Errorf("node1 is %+v, in %+v", n, r.subcluster("a"))
		}
	})
}
