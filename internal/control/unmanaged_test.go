package control

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
)

// addBare adds an agent with no nodeagent.
func (r *rig) addBare(name string) *fakeHost {
	h := newFakeHost(r, name)
	r.locked(func() { r.hosts = append(r.hosts, h) })
	r.pass(tick)
	return h
}

// reimage gives the host's agent a new ID, which takes offers.
func (h *fakeHost) reimage() {
	h.rig.locked(func() { h.image, h.deactivated = h.image+"+", false })
}

// lists fails unless these are all the nodes, as in "node1:ready n6:unmanaged,cordoned".
func (r *rig) lists(want string) {
	r.t.Helper()
	list, err := r.plane.Query.AllNodes("")
	r.must(err)
	var got []string
	for _, n := range list.Nodes {
		got = append(got, n.Name+":"+string(n.State)+map[bool]string{true: ",cordoned"}[n.Cordon != nil])
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("the nodes are %q, want %q", strings.Join(got, " "), want)
	}
}

func action(a api.Action, nodes ...string) api.Request {
	return api.Request{Nodes: nodes, Patch: api.Patch{Action: a}}
}

func TestAnUnmanagedNodesCordonOutlastsRestartsANewIDAndItsEnrolment(t *testing.T) {
	for _, name := range []string{"n6", "renamed"} {
		rigged(t, 0, "1", func(_ *testing.T, r *rig) {
			h := r.addBare("n6")
			r.addBare("n7")
			r.lists("n6:unmanaged n7:unmanaged")
			r.ends(r.submit(action(api.ActionCordon, "n6")), api.Succeeded)
			r.shows("a! a")

			r.stopServer()
			h.reimage()
			r.startServer()
			r.pass(time.Second)
			r.shows("a! a")
			h.reimage()
			r.pass(time.Second)
			r.shows("a! a")
			r.lists("n6:unmanaged,cordoned n7:unmanaged")

			r.must(enrol(r.plane, name, name))
			r.must(claim(r.plane, name, h.agentID(), "n6"))
			r.restartServer()
			r.locked(func() { h.deactivated = false })
			r.pass(time.Second)
			r.shows("a! a")
			r.lists(strings.Join(slices.Sorted(slices.Values([]string{name + ":offline,cordoned", "n7:unmanaged"})), " "))
		})
	}
}

func TestUncordonNeedsNoNodeagentOnAnUnmanagedNode(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		h := r.addBare("n6")
		cordon := r.submit(api.Request{Selector: "rack=a", Patch: api.Patch{Action: api.ActionCordon}})
		r.ends(cordon, api.Succeeded, api.Succeeded, api.Succeeded)
		r.shows("a! a!")
		undo, err := r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, cordon, api.Options{})
		r.must(err)
		r.ends(undo.ID, api.Succeeded, api.Succeeded, api.Succeeded)
		r.restartServer()
		r.pass(time.Minute)
		r.shows("a a")
		r.lists("n6:unmanaged node1:ready")
		if _, stored := r.store.records[[2]string{"nodes", "n6"}]; stored {
			t.Error("a node that is neither enrolled nor cordoned is stored")
		}
		if op := r.ends(r.submit(action(api.ActionUncordon, "n6")), api.Succeeded); op.Nodes[0].Outcome != change.Unchanged {
			t.Errorf("a second uncordon: %+v", op.Nodes[0])
		}

		r.locked(func() { h.deactivated, h.drain = true, change.Draining })
		r.pass(tick)
		plan, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin, DryRun: true}, action(api.ActionUncordon, "n6"))
		r.must(err)
		for _, op := range []api.Operation{plan, r.ends(r.submit(action(api.ActionUncordon, "n6")), api.Failed)} {
			if !strings.Contains(op.Nodes[0].Error, "has not finished a drain") {
				t.Errorf("under a drain: %+v", op.Nodes[0])
			}
		}
		r.locked(func() { h.drain = change.Drained })
		r.pass(tick)
		r.ends(r.submit(action(api.ActionUncordon, "n6")), api.Succeeded)
		r.shows("a a")
	})
}

func TestAnUncordonThatItsNodesEnrolmentOvertakesSaysWhatHappened(t *testing.T) {
	for _, c := range []struct {
		name          string
		want          api.State
		shows, listed string
	}{
		{"n6", api.Succeeded, "a", "n6:offline"},
		{"renamed", api.Failed, "a!", "renamed:offline,cordoned"},
	} {
		for _, answer := range []error{nil, errors.New("no leader")} {
			rigged(t, 0, "1", func(t *testing.T, r *rig) {
				h := r.addBare("n6")
				r.ends(r.submit(action(api.ActionCordon, "n6")), api.Succeeded)
				var revision int64
				r.locked(func() {
					r.interrupt = func() error {
						r.must(claim(r.plane, c.name, h.agentID(), "n6"))
						revision = r.node(c.name).Revision
						return answer
					}
				})
				op := r.ends(r.submit(action(api.ActionUncordon, "n6")), c.want)
				if took := op.Finished.Sub(op.Created); took > 2*time.Second {
					t.Errorf("as %s, it took %s", c.name, took)
				}
				if c.want == api.Failed && !strings.Contains(op.Message, "has enrolled under another name") {
					t.Errorf("its message: %s", op.Message)
				}
				if c.want == api.Succeeded && r.node(c.name).Revision <= revision {
					t.Error("the cordon has gone, and the node's revision has not risen")
				}
				r.restartServer()
				r.pass(time.Minute)
				r.shows(c.shows)
				r.lists(c.listed)
			})
		}
	}
}

func TestACordonFollowsItsAgentToTheNameThatItsHostEnrolsUnder(t *testing.T) {
	rigged(t, 0, "1", func(_ *testing.T, r *rig) {
		h := r.addBare("n6")
		r.locked(func() {
			r.interrupt = func() error {
				r.must(claim(r.plane, "renamed", h.agentID(), "n6"))
				return errors.New("no leader")
			}
		})
		r.ends(r.submit(action(api.ActionCordon, "n6")), api.Succeeded, api.Succeeded)
		r.shows("a!")
		r.lists("renamed:offline,cordoned")
	})
}

func TestChangesLeaveUnmanagedNodesOutAndSaySo(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.addBare("n6")
		enrolled, _ := r.plane.Query.Nodes("rack")
		all, _ := r.plane.Query.AllNodes("rack")
		etag := query.NodeETag(enrolled...)
		if len(enrolled) != 1 || len(all.Nodes) != 2 || query.NodeETag(all.Nodes...) != etag {
			t.Fatalf("%+v and %+v should differ by n6, and not in their ETags", enrolled, all)
		}
		op, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin, IfMatch: etag}, retag("b", api.Options{}))
		r.must(err)
		if op = r.ends(op.ID, api.Succeeded, api.Succeeded); !strings.Contains(strings.Join(op.Warnings, ""), "left out since they have no nodeagent: n6") {
			t.Errorf("the warnings are %q", op.Warnings)
		}
		r.shows("b a")

		for _, request := range []api.Request{retag("b", api.Options{}, "node1", "n6"), action(api.ActionDrain, "n6")} {
			_, err = r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin}, request)
			refusal(t, err, fault.Conflict, "n6 is unmanaged: it has no nodeagent")
		}
		_, err = r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin}, api.Request{Selector: "rack=a", Patch: api.Patch{Role: "web"}})
		refusal(t, err, fault.Invalid, "only unmanaged nodes match")
		r.apply("web: {size: 2}")
		r.pass(time.Minute)
		if n, _ := r.plane.Query.Node("n6"); n.Subcluster != "" {
			t.Errorf("n6 has joined %s", n.Subcluster)
		}
		o, _ := r.plane.Query.Overview(api.NodeFilter{}, api.Span{Limit: 9}, api.Span{Limit: 9})
		if o.Enrolled != 1 || o.Unmanaged != 1 || o.Rows.Total != 2 || o.Pools.Items[0].Nodes != 0 {
			t.Errorf("the overview is %+v", o)
		}
	})
}

func TestAnUnmanagedNodeGoesWithItsAgentUnlessItIsCordoned(t *testing.T) {
	rigged(t, 0, "1", func(t *testing.T, r *rig) {
		n6, n7 := r.addBare("n6"), r.addBare("n7")
		r.ends(r.submit(action(api.ActionCordon, "n6")), api.Succeeded)
		refusal(t, r.plane.Nodes.Forget("n6"), fault.Conflict, "as long as the master lists")
		r.locked(func() { n6.lost, n7.lost = true, true })
		r.pass(tick)
		r.lists("n6:unmanaged,cordoned")
		if status := r.plane.Query.Status(); !status.OK {
			t.Errorf("the problems are %+v", status.Problems)
		}
		r.must(r.plane.Nodes.Forget("n6"))
		r.restartServer()
		r.lists("")
	})
}

func TestAReimagedHostIsCordonedAgainWithNoNodeagent(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.ends(r.submit(action(api.ActionCordon, "node1")), api.Succeeded)
		for _, h := range r.hosts {
			h.stop()
			h.reimage()
		}
		r.pass(time.Second)
		r.shows("a! a")
		if op := r.ends(r.submit(action(api.ActionUncordon, r.hosts[0].agentID())), api.Failed); !strings.Contains(op.Message, "the new agent of node1") {
			t.Errorf("its uncordon: %s", op.Message)
		}
		for _, h := range r.hosts {
			h.start()
		}
		r.pass(time.Second)
		r.lists("node1:ready,cordoned node2:ready")
		r.ends(r.submit(action(api.ActionUncordon, "node1")), api.Succeeded)
		r.shows("a a")
	})
}

func TestACordonThatHoldsCostsTheMasterNothing(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.ends(r.submit(action(api.ActionCordon, "node1")), api.Succeeded)
		r.locked(func() { r.observed = 0 })
		r.pass(time.Hour)
		r.locked(func() {
			if r.observed > 0 {
				t.Errorf("the master was asked %d times", r.observed)
			}
		})
	})
}
