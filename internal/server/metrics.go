package server

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/attrctl/attrctl/internal/statsapi"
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
	handler := s.metricsHandler(append(s.plane.Collectors(), requests, statsapi.Collector{DB: s.stats}, prometheus.CollectorFunc(s.collectMaster))...)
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
