package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/control/store"
)

// availabilityMetrics are those of the store and the lead.
type availabilityMetrics struct {
	leader        prometheus.Gauge
	terms, errors prometheus.Counter
	commits       prometheus.Histogram
}

func newAvailabilityMetrics() *availabilityMetrics {
	return &availabilityMetrics{
		leader: prometheus.NewGauge(prometheus.GaugeOpts{Name: "attrctl_leader", Help: "1 if this server leads, as one with the embedded store always does."}),
		terms:  prometheus.NewCounter(prometheus.CounterOpts{Name: "attrctl_leader_terms_total", Help: "Times that this replica has taken the lead."}),
		errors: prometheus.NewCounter(prometheus.CounterOpts{Name: "attrctl_store_errors_total", Help: "Commits that failed, and ZooKeeper sessions that were lost."}),
		commits: prometheus.NewHistogram(prometheus.HistogramOpts{Name: "attrctl_store_commit_seconds", Help: "How long commits take.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 8)}),
	}
}

func (m *availabilityMetrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{m.leader, m.terms, m.errors, m.commits}
}

type meteredStore struct {
	store.Store
	metrics *availabilityMetrics
}

func (s meteredStore) Commit(writes []store.Record) error {
	began := time.Now()
	err := s.Store.Commit(writes)
	s.metrics.commits.Observe(time.Since(began).Seconds())
	if err != nil {
		s.metrics.errors.Inc()
	}
	return err
}
