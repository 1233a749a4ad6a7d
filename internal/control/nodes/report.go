package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/scheduler"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// Report takes in a node's news. A result is stored before it returns. A status
// that names another's agent is refused, so that the node offers it again.
func (s *Service) Report(ctx context.Context, name string, r api.Report) error {
	n, err := s.state.Node(name)
	if err != nil {
		return err
	}
	deliverPreviews(n, r.Previews)
	ctx = context.WithoutCancel(ctx) // a cordon must reach a new agent even if the node hangs up
	var refusal error
	st := r.Status
	newAgent := st != nil && st.Agent != nil && st.Agent.AgentID != n.AgentID
	if newAgent && st.NoCheckpoint {
		r.Status = &change.Status{Problem: st.Problem, Unfinished: st.Unfinished}
	} else if newAgent {
		if refusal = s.verifyAgent(ctx, name, st.Agent.AgentID); refusal != nil {
			r.Status = &change.Status{Problem: refusal.Error(), Unfinished: st.Unfinished}
		}
	}
	if err := s.update(name, func(tx *state.Tx, n *state.Node) error { return s.record(tx, n, r) }); err != nil {
		return err
	}
	if newAgent && r.Status.Agent != nil {
		_ = s.upkeep.KeepCordon(ctx, name) // a new agent is active; upkeep tries again, and logs why
	}
	return refusal
}

func deliverPreviews(n *state.Node, answers []change.Result) {
	for _, answer := range answers {
		for _, p := range n.Previews {
			if p.ID != answer.ID {
				continue
			}
			select {
			case p.Answer <- answer:
			default: // a repeat
			}
		}
	}
}

func (s *Service) record(tx *state.Tx, n *state.Node, r api.Report) error {
	if r.Status != nil {
		tx.ReportStatus(n.Name, ownStatus(tx, n, r.Status))
	}
	if r.Facts != nil {
		values, problem := usableFacts(n, *r.Facts, tx.SubclusterKey())
		tx.ReportFacts(n.Name, values, problem)
	}
	switch {
	case r.Result != nil && n.Grant.AwaitsResult() && n.Grant.ID() == r.Result.ID:
		s.finish(tx, n, *r.Result)
	case r.Progress != nil && n.Grant.Stands() && n.Grant.ID() == r.GrantID:
		tx.ReportProgress(n.Name, *r.Progress)
	}
	if r.Status != nil {
		tx.MarkAway(n.Name, time.Time{})
		restoreIfDue(tx, tx.Node(n.Name))
	}
	return nil
}

// ownStatus returns st, or a problem in its place if its agent is another node's.
func ownStatus(tx *state.Tx, n *state.Node, st *change.Status) *change.Status {
	if st.Agent != nil {
		if other := tx.NodeOfAgent(st.Agent.AgentID); other != "" && other != n.Name {
			const problem = "its agent %s belongs to node %s; check agent.url, or forget that node"
			return &change.Status{Problem: fmt.Sprintf(problem, st.Agent.AgentID, other)}
		}
	}
	return st
}

// usableFacts returns the facts that n is to have. A faulty file removes none, or a
// typing error could put the node out of its sub-cluster.
func usableFacts(n *state.Node, f api.Facts, subclusterKey string) (values map[string]string, problem string) {
	values, problem = f.Values, f.Problem
	if _, ok := values[subclusterKey]; ok {
		// Selectors would take a free node for a member.
		problem = cmp.Or(problem, fmt.Sprintf("a fact cannot be called %q, which names a node's sub-cluster; rename it", subclusterKey))
	}
	if problem != "" {
		values = map[string]string{}
		maps.Copy(values, f.Values)
		maps.Copy(values, n.Facts)
		delete(values, subclusterKey)
	}
	if !maps.Equal(values, n.Facts) {
		if err := attributes.CheckFacts(values); err != nil {
			return n.Facts, err.Error()
		}
	}
	return values, problem
}

// finish ends n's grant. The result is logged and counted only once it is stored,
// since the node repeats it until then.
func (s *Service) finish(tx *state.Tx, n *state.Node, result change.Result) {
	id, took, harmed := n.Grant.Operation(), time.Since(n.Grant.Since()), len(result.Harmed) > 0
	if down := tx.MachineDown(n); down != "" && result.Outcome == change.Refused {
		result.Error = down // the node knows only that its agent has gone
	}
	tx.Finish(n.Name, result)
	if op := tx.Operation(id); op != nil && op.State.Ended() && (result.Outcome.OK() || harmed) {
		scheduler.Conclude(tx, op) // a late result overturns the verdict
	}
	tx.AfterCommit(func() {
		if harmed {
			s.log.Warn("tasks were harmed", "node", n.Name, "operation", id, "harmed", operation.NameHarmed(result.Harmed))
		}
		s.log.Info("change ended", "node", n.Name, "operation", id, "outcome", result.Outcome, "error", result.Error)
		s.results.count(result, took)
	})
}

type resultMetrics struct {
	total     *prometheus.CounterVec
	byOutcome map[change.Outcome]prometheus.Counter
	durations prometheus.Histogram
	harmed    prometheus.Counter
}

func newResultMetrics() resultMetrics {
	m := resultMetrics{
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "attrctl_changes_total", Help: "Changes that nodes have ended.",
		}, []string{"outcome"}),
		byOutcome: map[change.Outcome]prometheus.Counter{},
		durations: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "attrctl_change_duration_seconds", Help: "From grant to result, of changes that were applied.",
			Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600},
		}),
		harmed: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "attrctl_tasks_harmed_total", Help: "Tasks that a restart of their agent cost.",
		}),
	}
	// A counter must be there at 0 for its first rise to be seen.
	for _, o := range []change.Outcome{
		change.Applied, change.Unchanged, change.Refused, change.Expired, change.Cancelled, change.RolledBack, change.Failed,
	} {
		m.byOutcome[o] = m.total.WithLabelValues(string(o))
	}
	return m
}

// count takes an outcome that it does not know for a failure, as operations do. The
// word is a node's, and must not make new series.
func (m resultMetrics) count(r change.Result, took time.Duration) {
	m.harmed.Add(float64(len(r.Harmed)))
	cmp.Or(m.byOutcome[r.Outcome], m.byOutcome[change.Failed]).Inc()
	if r.Outcome == change.Applied {
		m.durations.Observe(took.Seconds())
	}
}

// Collectors return the metrics of nodes' results.
func (s *Service) Collectors() []prometheus.Collector {
	return []prometheus.Collector{s.results.total, s.results.durations, s.results.harmed}
}
