package server

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/attrctl/attrctl/internal/control/store"
)

func newRequestCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "attrctl_http_requests_total", Help: "Requests that have been answered."}, []string{"route", "code"})
}

// metricsHandler serves more, along with what any server has, be it leader or follower.
func (s *Server) metricsHandler(more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(s.availability.collectors()...)
	registry.MustRegister(more...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (s *Server) metricsRoute(mux *http.ServeMux, requests prometheus.Collector) {
	handler := s.metricsHandler(append(s.plane.Collectors(), requests, s.stats.collector(), prometheus.CollectorFunc(s.collectMaster))...)
	mux.Handle("GET /metrics", s.guard(handler, readers...))
}

var (
	masterRequests = prometheus.NewDesc("attrctl_master_requests_total", "Requests to the Mesos master, each with its retries.", nil, nil)
	masterErrors   = prometheus.NewDesc("attrctl_master_errors_total", "Requests that no leading master answered, or that it denied.", []string{"reason"}, nil)
)

func (s *Server) collectMaster(out chan<- prometheus.Metric) {
	requests, unanswered, denied := s.master.Traffic()
	out <- prometheus.MustNewConstMetric(masterRequests, prometheus.CounterValue, float64(requests))
	out <- prometheus.MustNewConstMetric(masterErrors, prometheus.CounterValue, float64(unanswered), "unanswered")
	out <- prometheus.MustNewConstMetric(masterErrors, prometheus.CounterValue, float64(denied), "denied")
}

// A statusWriter remembers the status of its answer.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	if w.status = status; status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", retryAfter)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWriter) code() string { return strconv.Itoa(cmp.Or(w.status, http.StatusOK)) }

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
