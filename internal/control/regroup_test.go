package control

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
)

func sized(n api.Count) api.Definition { return api.Definition{Sizing: api.Sizing{Size: &n}} }

func TestNodesTakenFromAnElasticSubclusterAreInTheRequestsOwnPlan(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("q: {max: 3, cooldown: 1m, tasks: evict}"), api.Succeeded)
		_, err := r.plane.Subclusters.Demand(admin, "q", api.Demand{Nodes: 3, TTL: "9h"})
		r.must(err)
		r.settles("q q q")
		for _, h := range r.hosts {
			h.run(h.name)
		}
		r.pass(time.Minute)
		op, err := r.plane.Ops.PutSubcluster(t.Context(), ops.Submission{By: admin}, "web", sized(2), "")
		r.must(err)
		r.ends(op.ID, api.Succeeded, api.Succeeded, api.Succeeded)
		r.settles("q web web")
		r.ends(r.undoRegroup(op.ID), api.Succeeded, api.Succeeded, api.Succeeded)
		r.settles("q q q")
	})
}

func TestOnlyThePlanThatWasAgreedToRuns(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		create := func(s ops.Submission) (api.Operation, error) {
			return r.plane.Ops.PutSubcluster(t.Context(), s, "a", sized(1), "")
		}
		plan, err := create(ops.Submission{By: admin, DryRun: true})
		r.must(err)
		r.ends(r.submit(api.Request{Nodes: []string{"node1"}, Patch: api.Patch{Action: api.ActionCordon}}), api.Succeeded)
		_, err = create(ops.Submission{By: admin, Plan: plan.Digest})
		refusal(t, err, fault.Stale, "no longer the one that was shown")

		plan, err = create(ops.Submission{By: admin, DryRun: true})
		r.must(err)
		_, err = create(ops.Submission{By: admin, Plan: plan.Digest})
		r.must(err)
		r.settles("- a")
	})
}

func TestMoveThatIsOutOfDateIsNotReplayed(t *testing.T) {
	refused := func(r *rig, id, verb, why string) {
		r.t.Helper()
		_, err := r.plane.Ops.Act(admin, id, verb, api.ActionArgs{})
		refusal(r.t, err, fault.Conflict, why)
	}
	for later, why := range map[string]string{
		"": "changed or deleted",
		"a: {size: 2}, b: {nodes: [node1, node2]}": "has been moved",
	} {
		rigged(t, 2, "1", func(_ *testing.T, r *rig) {
			r.locked(func() { r.hosts[0].broken = true })
			id := r.apply("a: {size: 2}")
			r.ends(id, api.Failed, api.Failed, api.Pending)
			r.locked(func() { r.hosts[0].broken = false })
			r.ends(r.apply(later), api.Succeeded)
			r.restartServer()
			refused(r, id, "retry", why)
			refused(r, id, "skip", why)
		})
	}
	rigged(t, 3, "1", func(_ *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].hidden = true })
		id := r.apply("a: {size: 2, deadline: 10s}")
		r.settles("- a a")
		refused(r, id, "retry", "has been filled")

		r.locked(func() { r.hosts[2].hidden = true })
		id = r.apply("a: {size: 1, deadline: 10s}")
		r.ends(id, api.Failed, api.Skipped)
		r.until("one has left", func() bool { return r.subcluster("a").Ready == 1 && len(r.subcluster("a").Members) == 1 })
		refused(r, id, "retry", "is out of date")
	})
}

func TestMoveThatStillHoldsCanBeRetried(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].broken = true })
		id := r.apply("a: {size: 2}")
		r.ends(id, api.Failed)
		r.locked(func() { r.hosts[0].broken = false })
		r.restartServer()
		r.act(id, "retry")
		r.settles("a a")
	})
}

func TestPlanListsEveryDeletion(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		names := strings.Fields("a b c d e f g h i j")
		r.apply(strings.Join(names, ": {size: 0}, ") + ": {size: 0}")
		prune := api.Apply{Prune: true, Definitions: api.Definitions{Subclusters: map[string]api.Definition{"a": sized(0)}}}
		plan, err := r.plane.Ops.Apply(t.Context(), ops.Submission{By: admin, DryRun: true}, prune)
		if r.must(err); !slices.Equal(plan.Deletes, names[1:]) {
			t.Errorf("the plan deletes %q", plan.Deletes)
		}
	})
}

func TestNodeIsNotFreedOnlyToBePickedAgain(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		free := func() error {
			_, err := r.plane.Ops.Move(t.Context(), ops.Submission{By: admin}, api.Move{Nodes: []string{"node1"}})
			return err
		}
		r.ends(r.apply("a: {size: 3}"), api.Succeeded)
		refusal(t, free(), fault.Conflict, "would take node1 straight back")
		r.ends(r.apply("a: {size: 2}"), api.Succeeded)
		r.must(free())
		r.settles("- a")
	})
}

func TestListOfNodesThatEmptiesStaysAList(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {nodes: [node1]}"), api.Succeeded)
		for _, step := range []struct{ node, to, want string }{{"node1", "", "nodes: []\n"}, {"node2", "a", "nodes: [node2]\n"}} {
			op, err := r.plane.Ops.Move(t.Context(), ops.Submission{By: admin}, api.Move{Nodes: []string{step.node}, To: step.to})
			r.must(err)
			r.ends(op.ID, api.Succeeded)
			r.restartServer()
			exported, err := yaml.Marshal(r.subcluster("a").Definition)
			if r.must(err); string(exported) != step.want {
				t.Errorf("a is %q, want %q", exported, step.want)
			}
		}
	})
}

func TestDeletionCallsOffTheMovesIntoTheSubcluster(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		r.hosts[1].run("web")
		r.hosts[2].run("batch")
		created := r.apply("a: {size: 3, attributes: {rack: b}, tasks: wait}")
		r.pass(time.Minute)
		r.shows("b a! a")
		deleted := r.apply("")
		r.pass(time.Minute)
		r.shows("a a a")
		r.ends(created, api.Failed, api.Succeeded, api.Cancelled, api.Cancelled)
		r.ends(deleted, api.Succeeded, api.Succeeded)
		r.settles("- - -")
		_, err := r.plane.Query.Subcluster("a")
		refusal(t, err, fault.NotFound, "no sub-cluster")
	})
}
