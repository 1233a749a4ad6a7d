package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/rollout"
	"github.com/attrctl/attrctl/internal/statsapi"
)

func (s *Server) metricsRoute(mux *http.ServeMux) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), fleetCollector{s.engine})
	registry.MustRegister(statsapi.Collector{DB: s.stats})
	mux.Handle("GET /metrics", s.guard(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), readers...))
}

var nodesDesc = prometheus.NewDesc("attrctl_nodes", "Enrolled nodes.", []string{"state"}, nil)

type fleetCollector struct{ engine *rollout.Engine }

func (fleetCollector) Describe(out chan<- *prometheus.Desc) { out <- nodesDesc }

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	counts := map[api.NodeState]float64{api.NodeReady: 0, api.NodeChanging: 0, api.NodeDrifted: 0, api.NodeUnready: 0, api.NodeOffline: 0}
	nodes, _ := c.engine.Nodes("") // only a selector can be at fault
	for _, n := range nodes {
		counts[n.State]++
	}
	for state, n := range counts {
		out <- prometheus.MustNewConstMetric(nodesDesc, prometheus.GaugeValue, n, string(state))
	}
}
