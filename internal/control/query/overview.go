package query

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/status"
	"github.com/attrctl/attrctl/internal/control/subcluster"
)

// filter returns the nodes that match all of f but its sub-cluster, by name.
func filter(v *state.View, f api.NodeFilter) ([]*state.Node, error) {
	nodes, err := v.SelectAny(nil, f.Selector)
	return slices.DeleteFunc(nodes, func(n *state.Node) bool {
		found := contains(n.Name, f.Find) || contains(n.Spec.Membership.Subcluster, f.Find)
		inState := f.State == "" || f.State == serviceStateOf(v, n) || f.State == api.NodeCordoned && n.Cordon != nil
		return !found || !inState
	}), err
}

// serviceStateOf is stateOf, except that a node that can take a change but no task is not ready.
func serviceStateOf(v *state.View, n *state.Node) api.NodeState {
	switch in, _ := stateOf(&v.Observed, n); {
	case in != api.NodeReady:
		return in
	case n.Cordon != nil:
		return api.NodeCordoned
	case v.NoOffers(n) != "":
		return api.NodeNoOffers
	}
	return api.NodeReady
}

func contains(name, part string) bool {
	return part == "" || strings.Contains(strings.ToLower(name), strings.ToLower(part))
}

// within keeps the nodes of a pool, or with nil all. An unmanaged node is in no pool, not even the free one.
func within(nodes []*state.Node, name *string) []*state.Node {
	return slices.DeleteFunc(nodes, func(n *state.Node) bool {
		return name != nil && (!n.Enrolled() || n.Spec.Membership.Subcluster != *name)
	})
}

// useOf goes by the master for a node that is offline or unmanaged, and otherwise by the node's report.
func useOf(o *state.Observed, n *state.Node) (u api.Use) {
	if a := o.AgentOf(n); a != nil && !n.Online() {
		has, used := cluster.SizeOf(a.Total), cluster.SizeOf(a.Used)
		return api.Use{Tasks: len(a.Tasks), CPUs: has.CPUs, Mem: has.Mem, UsedCPUs: used.CPUs, UsedMem: used.Mem}
	}
	if n.Agent == nil {
		return u
	}
	u.Tasks, u.CPUs, u.Mem = n.Profile.Tasks, n.Agent.Resources.Scalar("cpus"), n.Agent.Resources.Scalar("mem")
	for _, t := range n.Agent.Tasks {
		if t.Phase != change.Ended {
			u.UsedCPUs += t.Resources.Scalar("cpus")
			u.UsedMem += t.Resources.Scalar("mem")
		}
	}
	for _, x := range n.Agent.Executors {
		u.UsedCPUs += x.Resources.Scalar("cpus")
		u.UsedMem += x.Resources.Scalar("mem")
	}
	return u
}

// shownWaiting is how many of the hosts that wait for approval an overview names.
const shownWaiting = 5

// Overview sums up the nodes that match, with a page of their pools and a page of the nodes.
func (s *Service) Overview(f api.NodeFilter, poolPage, rowPage api.Span) (api.Overview, error) {
	v := s.state.Snapshot()
	nodes, err := filter(v, f)
	if err != nil {
		return api.Overview{}, err
	}
	o := api.Overview{Enrolled: v.NodeCount(), Subclusters: []string{}, Waiting: api.PageOf(waitingHosts(v), api.Span{Limit: shownWaiting})}
	o.Doubt = v.Cluster().Doubt(time.Now())
	for range v.Unmanaged() {
		o.Unmanaged++
	}
	pools := []*api.Pool{{}} // the free pool comes first
	byName := map[string]*api.Pool{"": pools[0]}
	for _, c := range subcluster.NewSnapshot(v).List().Subclusters {
		c.Members, c.Nodes = nil, nil
		byName[c.Name] = &api.Pool{Subcluster: &c}
		pools = append(pools, byName[c.Name])
		o.Subclusters = append(o.Subclusters, c.Name)
		o.Shortfall += c.Shortfall
	}
	slices.SortStableFunc(pools[1:], func(a, b *api.Pool) int { return cmp.Compare(b.Subcluster.Shortfall, a.Subcluster.Shortfall) })
	for _, n := range nodes {
		in, use := serviceStateOf(v, n), useOf(&v.Observed, n)
		o.Add(in, use)
		if pool := byName[n.Spec.Membership.Subcluster]; pool != nil && n.Enrolled() {
			pool.Add(in, use)
		}
	}
	var shown []api.Pool
	for _, p := range pools {
		found := f.Find == "" || p.Subcluster != nil && contains(p.Subcluster.Name, f.Find)
		if p.Nodes > 0 || f.Selector == "" && f.State == "" && found {
			shown = append(shown, *p)
		}
	}
	o.Pools = api.PageOf(shown, poolPage)
	if f.Subcluster != nil {
		o.Chosen = byName[*f.Subcluster]
	}
	page := api.PageOf(within(nodes, f.Subcluster), rowPage)
	o.Rows = api.Page[api.Node]{Items: []api.Node{}, Offset: page.Offset, Total: page.Total}
	for _, n := range page.Items {
		o.Rows.Items = append(o.Rows.Items, describeNode(&v.Observed, n))
	}
	return o, nil
}

// NodeNames returns the names of the enrolled nodes that match, sorted.
func (s *Service) NodeNames(f api.NodeFilter) ([]string, error) {
	nodes, err := filter(s.state.Snapshot(), f)
	names := []string{}
	for _, n := range within(nodes, f.Subcluster) {
		if n.Enrolled() {
			names = append(names, n.Name)
		}
	}
	return names, err
}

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
	problemsGauge   = gauge("attrctl_problems", "What `attrctl status` says needs attention.", "severity")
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
		in, _ := stateOf(&v.Observed, n)
		nodes[in]++
		if n.Cordon != nil {
			cordoned++
		}
		if n.Grant.Stands() {
			grants++
			oldest = max(oldest, time.Since(n.Grant.Since()).Seconds())
		}
	}
	for n := range v.Unmanaged() {
		if n.Cordon != nil {
			cordoned++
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
	problems := map[api.Severity]float64{api.Critical: 0, api.Warning: 0}
	subclusters := subcluster.NewSnapshot(v).List().Subclusters
	for _, p := range status.Of(v, subclusters).Problems {
		problems[p.Severity]++
	}
	for severity, count := range problems {
		send(problemsGauge, count, string(severity))
	}
	for _, c := range subclusters {
		send(wantedGauge, float64(c.Wanted), c.Name)
		send(shortfallGauge, float64(c.Shortfall), c.Name)
	}
}
