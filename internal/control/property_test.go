package control

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/testing/proptest"
)

func TestTheBudgetIsNeverExceededAndEverythingEnds(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(t, rapid.IntRange(2, 6).Draw(t, "nodes"), rapid.SampledFrom([]string{"1", "2", "50%"}).Draw(t, "budget"))
			defer r.close()
			r.locked(func() { r.relaunch = time.Second })
			limit, ids := r.budget.Of(len(r.hosts)), []string{r.submit(retag("b", api.Options{Deadline: "10s"}))}
			for range rapid.IntRange(10, 40).Draw(t, "steps") {
				ids = upset(t, r, ids)
				r.pass(time.Duration(rapid.IntRange(0, 8).Draw(t, "ticks")) * tick)
				if out := outOfService(r); r.store.mostGrants() > limit || out > limit {
					t.Fatalf("%d grants and %d nodes out of service, with a budget of %d", r.store.mostGrants(), out, limit)
				}
			}

			r.store.setFault(nil)
			_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{})
			r.must(err)
			for _, id := range ids {
				_, _ = r.plane.Ops.Act(admin, id, "resume", api.ActionArgs{}) // some have ended
				_, _ = r.plane.Ops.Act(admin, id, "amend", api.ActionArgs{Options: api.Options{EvictTogether: true}})
			}
			for _, h := range r.hosts {
				h.start()
			}
			r.until("all is quiet", func() bool {
				nodes, _ := r.plane.Query.Nodes("")
				return len(r.plane.Query.Operations(query.OperationFilter{State: api.Running}, 1)) == 0 && !slices.ContainsFunc(nodes, func(n api.Node) bool { return !n.Ready })
			})
			if r.store.mostGrants() > limit {
				t.Fatalf("%d grants, with a budget of %d", r.store.mostGrants(), limit)
			}
			r.stopServer()
			for _, h := range r.hosts {
				spec := r.node(h.name).Spec
				r.locked(func() {
					want, _ := attributes.Parse("rack:a")
					if want, _ = want.Apply(spec.Attributes); h.deactivated || !h.attributes.Equal(want) {
						t.Fatalf("%s has %s and should have %s; deactivated: %v", h.name, h.attributes, want, h.deactivated)
					}
				})
			}
		})
	})
}

// outOfService counts the deactivated agents, but for those whose grants were released.
func outOfService(r *rig) (out int) {
	r.plane.state.Read(func(v *state.View) {
		r.locked(func() {
			for _, h := range r.hosts {
				if g := v.Node(h.name).Grant; h.deactivated && (g == nil || g.Stands()) {
					out++
				}
			}
		})
	})
	return out
}

// upset does one thing at random. The control plane may well refuse it.
func upset(t *rapid.T, r *rig, ids []string) []string {
	one := func(label string, of ...string) string { return rapid.SampledFrom(of).Draw(t, label) }
	h, id := r.hosts[rapid.IntRange(0, len(r.hosts)-1).Draw(t, "host")], one("operation", ids...)
	named := []string{h.name}[:rapid.IntRange(0, 1).Draw(t, "named")]
	policy := change.Action(one("tasks", "evict", "wait", "keep"))
	var op api.Operation
	switch act := one("act", "submit", "run", "stop", "start", "restart", "submit", "release", "retry", "start", "idle",
		"skip", "amend", "pause", "resume", "cancel", "undo", "break", "freeze", "store"); act {
	case "submit":
		op, _ = r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin}, retag(one("rack", "a", "b", "c"), api.Options{Tasks: policy, Deadline: "10s"}, named...))
	case "undo":
		op, _ = r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, id, api.Options{Deadline: "10s"})
	case "run":
		h.run(one("job", "web", "db"))
	case "idle":
		h.run()
	case "break":
		r.locked(func() { h.broken = !h.broken })
	case "stop":
		h.stop()
	case "start":
		h.start()
	case "restart":
		r.restartServer()
	case "store":
		left := rapid.IntRange(1, 5).Draw(t, "failures")
		r.store.setFault(func() (bool, error) {
			if left--; left >= 0 {
				return false, errDisk
			}
			return true, nil
		})
	case "freeze":
		_, _ = r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: !r.plane.Query.Freeze().Frozen})
	case "amend":
		_, _ = r.plane.Ops.Act(admin, id, act, api.ActionArgs{Options: api.Options{Tasks: policy}})
	case "retry", "skip", "release":
		_, _ = r.plane.Ops.Act(admin, id, act, api.ActionArgs{Nodes: named})
	default:
		_, _ = r.plane.Ops.Act(admin, id, act, api.ActionArgs{})
	}
	if op.ID != "" {
		ids = append(ids, op.ID)
	}
	return ids
}

// BenchmarkRollout takes the control plane's own time for a whole rollout, with a round
// of the scheduler after every result. Each node runs ten tasks.
func BenchmarkRollout(b *testing.B) {
	for _, policy := range []change.Action{change.Keep, change.Evict} {
		for _, size := range []int{100, 1000} {
			b.Run(fmt.Sprint(policy, "/", size), func(b *testing.B) {
				for b.Loop() {
					r := benchFleet(b, size)
					r.showReported()
					r.submit(retag("b", api.Options{Tasks: policy}))
					for holders := r.round(); len(holders) > 0; holders = r.round() {
						n := holders[slices.IndexFunc(holders, func(n *state.Node) bool { return n.Grant.HadTurn() })]
						result := &change.Result{ID: n.Grant.ID(), Outcome: change.Applied}
						r.must(r.plane.Nodes.Report(b.Context(), n.Name, api.Report{Result: result}))
					}
				}
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*size), "ms/node")
			})
		}
	}
}

func benchFleet(b *testing.B, size int) *rig {
	attrs, _ := attributes.Parse("rack:a")
	nodes := make([]state.NodeRecord, size)
	for i := range nodes {
		nodes[i] = state.NodeRecord{Name: fmt.Sprint("node", i), Attributes: attrs}
	}
	i := 0
	return storedFleet(b, nil, nodes, func(n state.NodeRecord) (agent change.AgentView) {
		for j := range 10 {
			// A job has a task on each of twenty nodes.
			job := fmt.Sprint("job", (i*7+j*13)%(size/2))
			agent.Tasks = append(agent.Tasks, change.Task{ID: job + n.Name, Name: job, Phase: change.Running, Framework: change.Framework{Checkpoint: true}})
		}
		i++
		return agent
	})
}
