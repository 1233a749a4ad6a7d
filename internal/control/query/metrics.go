package query

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/subcluster"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	nodesGauge      = gauge("attrctl_nodes", "Enrolled nodes.", "state")
	cordonedGauge   = gauge("attrctl_nodes_cordoned", "Nodes that an operator keeps out of service.")
	grantsGauge     = gauge("attrctl_grants", "Nodes that hold a grant.")
	oldestGauge     = gauge("attrctl_oldest_grant_age_seconds", "How long the oldest grant has been held, or 0.")
	operationsGauge = gauge("attrctl_operations", "Operations in the history.", "state")
	frozenGauge     = gauge("attrctl_frozen", "1 while the fleet is frozen.")
	wantedGauge     = gauge("attrctl_subcluster_wanted", "Nodes that a sub-cluster wants.", "subcluster")
	shortfallGauge  = gauge("attrctl_subcluster_shortfall", "Nodes that a sub-cluster wants and does not have in service.", "subcluster")
)

// Collect sends the fleet's gauges. None has a series for each node.
func (s *Service) Collect(out chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	v := s.state.Snapshot()
	nodes := map[api.NodeState]float64{api.NodeReady: 0, api.NodeChanging: 0, api.NodeDrifted: 0, api.NodeUnready: 0, api.NodeOffline: 0}
	var cordoned, grants, oldest, frozen float64
	for n := range v.Nodes() {
		in, _ := stateOf(n)
		nodes[in]++
		if n.Cordon != nil {
			cordoned++
		}
		if n.Grant.Stands() {
			grants++
			oldest = max(oldest, time.Since(n.Grant.Since()).Seconds())
		}
	}
	for in, count := range nodes {
		send(nodesGauge, count, string(in))
	}
	operations := map[api.State]float64{api.Running: 0, api.Paused: 0, api.Succeeded: 0, api.Failed: 0, api.Cancelled: 0}
	for _, op := range v.History() {
		operations[op.State]++
	}
	for in, count := range operations {
		send(operationsGauge, count, string(in))
	}
	if v.Freeze().Frozen {
		frozen = 1
	}
	send(cordonedGauge, cordoned)
	send(grantsGauge, grants)
	send(oldestGauge, oldest)
	send(frozenGauge, frozen)
	for _, c := range subcluster.NewSnapshot(v).List().Subclusters {
		send(wantedGauge, float64(c.Wanted), c.Name)
		send(shortfallGauge, float64(c.Shortfall), c.Name)
	}
}
