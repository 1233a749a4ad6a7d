package rollout

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

var (
	nodesDesc      = prometheus.NewDesc("attrctl_nodes", "Enrolled nodes.", []string{"state"}, nil)
	cordonedDesc   = prometheus.NewDesc("attrctl_nodes_cordoned", "Nodes that an operator keeps out of service.", nil, nil)
	grantsDesc     = prometheus.NewDesc("attrctl_grants", "Nodes that hold a grant.", nil, nil)
	oldestDesc     = prometheus.NewDesc("attrctl_oldest_grant_age_seconds", "How long the oldest grant has been held, or 0.", nil, nil)
	operationsDesc = prometheus.NewDesc("attrctl_operations", "Operations in the history.", []string{"state"}, nil)
	frozenDesc     = prometheus.NewDesc("attrctl_frozen", "1 while the fleet is frozen.", nil, nil)
	wantedDesc     = prometheus.NewDesc("attrctl_subcluster_wanted", "Nodes that a sub-cluster wants.", []string{"subcluster"}, nil)
	shortfallDesc  = prometheus.NewDesc("attrctl_subcluster_shortfall", "Nodes that a sub-cluster wants and does not have in service.", []string{"subcluster"}, nil)
	masterDesc     = prometheus.NewDesc("attrctl_master_requests_total", "Requests to the Mesos master, each with its retries.", nil, nil)
	masterErrDesc  = prometheus.NewDesc("attrctl_master_errors_total", "Requests that no leading master answered, or that it denied.", []string{"reason"}, nil)
)

type changeMetrics struct {
	outcomes  map[restart.Outcome]prometheus.Counter
	total     *prometheus.CounterVec
	durations prometheus.Histogram
	harmed    prometheus.Counter
}

func newChangeMetrics() changeMetrics {
	m := changeMetrics{
		outcomes: map[restart.Outcome]prometheus.Counter{},
		total:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: "attrctl_changes_total", Help: "Changes that nodes have ended."}, []string{"outcome"}),
		durations: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "attrctl_change_duration_seconds", Help: "From grant to result, of changes that were applied.",
			Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600},
		}),
		harmed: prometheus.NewCounter(prometheus.CounterOpts{Name: "attrctl_tasks_harmed_total", Help: "Tasks that a restart of their agent cost."}),
	}
	// A counter must be there at 0 for its first rise to be seen.
	for _, o := range []restart.Outcome{restart.Applied, restart.Unchanged, restart.Refused, restart.Expired, restart.Cancelled, restart.RolledBack, restart.Failed} {
		m.outcomes[o] = m.total.WithLabelValues(string(o))
	}
	return m
}

// note takes an outcome that it does not know for a failure, as operations do.
// The word is a node's, and must not make new series.
func (m changeMetrics) note(r restart.Result, took time.Duration) {
	m.harmed.Add(float64(len(r.Harmed)))
	o := r.Outcome
	if m.outcomes[o] == nil {
		o = restart.Failed
	}
	if m.outcomes[o].Inc(); o == restart.Applied {
		m.durations.Observe(took.Seconds())
	}
}

// Collectors return the engine's metrics. None has a series for each node.
func (e *Engine) Collectors() []prometheus.Collector {
	return []prometheus.Collector{e.changes.total, e.changes.durations, e.changes.harmed, prometheus.CollectorFunc(e.collect)}
}

func (e *Engine) collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	c := e.census()
	for state, n := range c.nodes {
		gauge(nodesDesc, n, string(state))
	}
	for state, n := range c.operations {
		gauge(operationsDesc, n, string(state))
	}
	gauge(cordonedDesc, c.cordoned)
	gauge(grantsDesc, c.grants)
	gauge(oldestDesc, c.oldest.Seconds())
	gauge(frozenDesc, c.frozen)
	for _, s := range e.Subclusters().Subclusters {
		gauge(wantedDesc, float64(s.Wanted), s.Name)
		gauge(shortfallDesc, float64(s.Shortfall), s.Name)
	}
	if m, ok := e.Master.(interface{ Traffic() (_, _, _ uint64) }); ok {
		requests, unanswered, denied := m.Traffic()
		out <- prometheus.MustNewConstMetric(masterDesc, prometheus.CounterValue, float64(requests))
		out <- prometheus.MustNewConstMetric(masterErrDesc, prometheus.CounterValue, float64(unanswered), "unanswered")
		out <- prometheus.MustNewConstMetric(masterErrDesc, prometheus.CounterValue, float64(denied), "denied")
	}
}

type census struct {
	nodes                    map[api.NodeState]float64
	operations               map[api.State]float64
	cordoned, grants, frozen float64
	oldest                   time.Duration
}

func (e *Engine) census() census {
	c := census{
		nodes:      map[api.NodeState]float64{api.NodeReady: 0, api.NodeChanging: 0, api.NodeDrifted: 0, api.NodeUnready: 0, api.NodeOffline: 0},
		operations: map[api.State]float64{api.Running: 0, api.Paused: 0, api.Succeeded: 0, api.Failed: 0, api.Cancelled: 0},
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, n := range e.nodes {
		state, _ := n.state()
		if c.nodes[state]++; n.Cordon != nil {
			c.cordoned++
		}
		if n.granted() {
			c.grants, c.oldest = c.grants+1, max(c.oldest, time.Since(n.Grant.Since))
		}
	}
	for _, op := range e.history {
		c.operations[op.State]++
	}
	if e.meta.Freeze.Frozen {
		c.frozen = 1
	}
	return c
}
