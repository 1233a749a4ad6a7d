package control

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
)

func TestAPlanSaysWhatItWouldCostEachJob(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		serveChecked(r, 0, r.hosts...)
		r.hosts[0].run("web", "db")
		r.pass(warmUp)
		op, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin, DryRun: true}, service(api.ActionDrain, evicting, "node1", "node2"))
		r.must(err)
		first := op.Nodes[0]
		for _, want := range []string{`job "db" of "marathon" would lose every replica`, "nowhere to go", "cordoned all of its 2 nodes"} {
			if !strings.Contains(strings.Join(first.Plan.Warnings, "\n"), want) {
				t.Errorf("%q is missing from %q", want, first.Plan.Warnings)
			}
		}
		if len(first.LostJobs) != 1 || first.LostJobs[0].Name != "db" || len(op.Nodes[1].LostJobs) > 0 {
			t.Errorf("%v and %v are lost", first.LostJobs, op.Nodes[1].LostJobs)
		}

		warnings := r.op(r.submit(retag("b", api.Options{}, "node2"))).Warnings
		if len(warnings) != 1 || !strings.HasPrefix(warnings[0], `node2: job "web" of "marathon" looks like a service`) {
			t.Errorf("an operation with no dry run has the warnings %q", warnings)
		}
	})
}

func TestTheDryRunOfAnAmendmentPlansWhatIsLeftAndAmendsNothing(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		serveChecked(r, 0, r.hosts[1:]...)
		r.hosts[1].run("web", "db")
		r.pass(warmUp)
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node1 applied")
		r.pass(time.Second)
		for together, want := range map[bool]int{false: 1, true: 2} {
			amendment := api.ActionArgs{Options: api.Options{Tasks: change.Evict, EvictTogether: together}}
			plan, err := r.plane.Ops.PlanAmend(t.Context(), admin, id, amendment)
			r.must(err)
			if !plan.DryRun || len(plan.Nodes) != 2 || plan.Impact.Tasks != 3 || plan.Impact.LostJobs != want {
				t.Errorf("together: %t: %d nodes are planned, and this %s", together, len(plan.Nodes), plan.Impact.Summary)
			}
		}
		_, err := r.plane.Ops.PlanAmend(t.Context(), admin, id, api.ActionArgs{Options: api.Options{Deadline: "soon"}})
		refusal(t, err, fault.Invalid, "deadline")

		r.pass(time.Minute)
		if op := r.op(id); op.Request.Tasks != "" || len(op.Actions) > 0 || len(r.seen("drain")) > 0 {
			t.Errorf("the operation is %+v", op)
		}

		r.amend(id, api.Options{EvictTogether: true})
		if plan := r.planEviction(id); plan.Impact.LostJobs != 2 {
			t.Errorf("under the operation's own evict_together, this %s", plan.Impact.Summary)
		}

		r.act(id, "skip", "node2")
		r.pass(time.Second)
		if plan := r.planEviction(id); len(plan.Nodes) != 1 || !strings.HasSuffix(strings.Join(plan.Warnings, ""), "amended options: node2") {
			t.Errorf("after a skip, the plan is %+v", plan)
		}
	})
}

// planEviction returns the dry run of an amendment to evict.
func (r *rig) planEviction(id string) api.Operation {
	r.t.Helper()
	plan, err := r.plane.Ops.PlanAmend(context.Background(), admin, id, api.ActionArgs{Options: api.Options{Tasks: change.Evict}})
	r.must(err)
	return plan
}

func TestAPlanBehindAnotherOperationDoesNotPassForHarmless(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("db")
		r.pass(time.Second)
		first := r.submit(retag("b", api.Options{}))
		// The node has this rack now, and will not have it by then.
		submitted, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin, DryRun: true}, retag("a", evicting))
		r.must(err)
		second := r.submit(retag("a", api.Options{}))
		for _, plan := range []api.Operation{submitted, r.planEviction(second)} {
			if n := plan.Nodes[0]; n.Behind != first || !strings.Contains(strings.Join(n.Plan.Warnings, ""), first) || plan.Impact.Unplanned != 1 {
				t.Errorf("%+v %s", n, plan.Impact.Summary)
			}
		}
		if plan := r.planEviction(first); plan.Nodes[0].Behind != "" || plan.Impact.Tasks != 1 {
			t.Errorf("the first in the queue is behind %q, and %s", plan.Nodes[0].Behind, plan.Impact.Summary)
		}
	})
}

func TestTheDryRunOfAnAmendmentLeavesOutANodeThatIsRestarting(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		id := r.submit(retag("b", api.Options{}))
		r.until("node1 restarts", func() bool { return r.node("node1").Progress.Step == change.StepStop })
		if plan := r.planEviction(id); len(plan.Nodes) != 1 || plan.Nodes[0].Node != "node2" {
			t.Errorf("the plan is %+v", plan.Nodes)
		}
	})
}

func TestASubclusterGivesUpANodeThatHoldsNoWholeJob(t *testing.T) {
	for name, labels := range map[string]map[string]string{"db": nil, "web": {"attrctl.do_not_disturb": "true"}} {
		t.Run(name, func(t *testing.T) {
			rigged(t, 3, "100%", func(_ *testing.T, r *rig) {
				r.ends(r.apply("a: {size: 2, tasks: evict}"), api.Succeeded)
				r.locked(func() { r.labels = map[string]map[string]string{name: labels} })
				r.hosts[0].run("api", "cache")
				r.hosts[1].run(name)
				r.hosts[2].run("api", "cache", "web")
				r.pass(time.Second)
				r.ends(r.apply("a: {size: 1, tasks: evict}"), api.Succeeded)
				r.drained("node1")
			})
		})
	}
}

func TestAMoveThatNobodyAskedForNeverTakesAWholeJob(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 1, tasks: evict, deadline: 20s, replace_after: 10s}"), api.Succeeded)
		r.hosts[0].run("db")
		r.hosts[0].crash()
		r.settles("a a")
		r.hosts[1].run("web")
		r.hosts[0].boot()
		r.until("a move is given up", func() bool {
			return strings.Contains(r.allOperations()[0].Message, "has no healthy replica on any other node")
		})
		r.drained()
	})
}
