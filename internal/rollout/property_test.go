package rollout

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/proptest"
	"github.com/attrctl/attrctl/restart"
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
			_, err := r.engine.SetFreeze(admin, api.Freeze{})
			r.must(err)
			for _, id := range ids {
				_, _ = r.engine.Steer(admin, id, "resume", api.ActionArgs{}) // some have ended
			}
			for _, h := range r.hosts {
				h.start()
			}
			r.until("all is quiet", func() bool {
				nodes, _ := r.engine.Nodes("")
				return len(r.engine.Operations(api.Running, 1)) == 0 && !slices.ContainsFunc(nodes, func(n api.Node) bool { return !n.Ready })
			})
			if r.store.mostGrants() > limit {
				t.Fatalf("%d grants, with a budget of %d", r.store.mostGrants(), limit)
			}
			r.stopServer()
			for _, h := range r.hosts {
				spec := r.engine.nodes[h.name].Spec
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
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	r.locked(func() {
		for _, h := range r.hosts {
			if g := r.engine.nodes[h.name].Grant; h.deactivated && (g == nil || !g.Released) {
				out++
			}
		}
	})
	return out
}

// upset does one thing at random. The engine may well refuse it.
func upset(t *rapid.T, r *rig, ids []string) []string {
	one := func(label string, of ...string) string { return rapid.SampledFrom(of).Draw(t, label) }
	h, id := r.hosts[rapid.IntRange(0, len(r.hosts)-1).Draw(t, "host")], one("operation", ids...)
	named := []string{h.name}[:rapid.IntRange(0, 1).Draw(t, "named")]
	policy := restart.Action(one("tasks", "evict", "wait", "keep"))
	var op api.Operation
	switch act := one("act", "submit", "run", "stop", "start", "restart", "submit", "release", "retry", "start", "idle",
		"skip", "amend", "pause", "resume", "cancel", "undo", "break", "freeze", "store"); act {
	case "submit":
		op, _ = r.engine.Submit(t.Context(), Submission{By: admin}, retag(one("rack", "a", "b", "c"), api.Options{Tasks: policy, Deadline: "10s"}, named...))
	case "undo":
		op, _ = r.engine.Undo(t.Context(), Submission{By: admin}, id, api.Options{Deadline: "10s"})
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
		_, _ = r.engine.SetFreeze(admin, api.Freeze{Frozen: !r.engine.Freeze().Frozen})
	case "amend":
		_, _ = r.engine.Steer(admin, id, act, api.ActionArgs{Tasks: policy})
	case "retry", "skip", "release":
		_, _ = r.engine.Steer(admin, id, act, api.ActionArgs{Nodes: named})
	default:
		_, _ = r.engine.Steer(admin, id, act, api.ActionArgs{})
	}
	if op.ID != "" {
		ids = append(ids, op.ID)
	}
	return ids
}

// BenchmarkRollout takes the engine's own time for a whole rollout, with a round
// of the scheduler after every result. Each node runs ten tasks.
func BenchmarkRollout(b *testing.B) {
	for _, policy := range []restart.Action{restart.Keep, restart.Evict} {
		for _, size := range []int{100, 1000} {
			b.Run(fmt.Sprint(policy, "/", size), func(b *testing.B) {
				must := (&rig{t: b}).must
				for b.Loop() {
					e := benchFleet(must, size)
					op, err := e.Submit(b.Context(), Submission{By: admin}, retag("b", api.Options{Tasks: policy}))
					must(err)
					for must(runRound(e)); !e.ops[op.ID].State.Ended(); must(runRound(e)) {
						granted := e.grantees()
						n := granted[slices.IndexFunc(granted, func(n *node) bool { return !n.Grant.Hold })]
						must(e.Report(n.Name, api.Report{Result: &restart.Result{ID: n.Grant.ID, Outcome: restart.Applied}}))
					}
				}
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*size), "ms/node")
			})
		}
	}
}

func benchFleet(must func(error), size int) *Engine {
	budget, err := fleet.ParseBudget(fleet.DefaultBudget)
	must(err)
	e, err := New(Config{Store: &memoryStore{}, Log: slog.New(slog.DiscardHandler), Budget: budget})
	must(err)
	attrs, err := attributes.Parse("rack:a")
	must(err)
	for i := range size {
		name := fmt.Sprint("node", i)
		agent := &restart.AgentView{State: restart.State{AgentID: name, Attributes: attrs}}
		for j := range 10 {
			// A job has a task on each of twenty nodes.
			job := fmt.Sprint("job", (i*7+j*13)%(size/2))
			agent.Tasks = append(agent.Tasks, restart.Task{ID: job + name, Name: job, Phase: restart.Running, Framework: restart.Framework{Checkpoint: true}})
		}
		must(e.Join(api.Join{Name: name, SecretHash: api.HashToken(name)}))
		must(e.Report(name, api.Report{Status: &restart.Status{Agent: agent}}))
		e.nodes[name].polls = []*Poll{{}}
	}
	return e
}
