package query

import (
	"cmp"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
)

// Node returns one node, with its tasks and resources.
func (s *Service) Node(name string) (out api.Node, err error) {
	var n *state.Node
	s.state.Read(func(v *state.View) { n, err = v.FindAny(name) })
	if err != nil {
		return out, err
	}
	o := s.state.Observed()
	out = describeNode(o, n)
	if a := o.AgentOf(n); a != nil && !n.Enrolled() {
		out.Running = runningOn(o.Cluster(), a)
	}
	if n.Agent == nil {
		return out, nil
	}
	out.Resources = resourceRows(n.Agent.Total, n.WholeAgent().Load)
	for _, x := range n.Agent.Executors {
		out.Executors = append(out.Executors, api.ExecutorRow{
			ID: x.ID, Framework: x.Framework.Name, Idle: x.Idle, Resources: x.Resources.String(),
		})
	}
	for _, t := range n.Agent.Live() {
		out.Running = append(out.Running, api.NodeTask{
			ID: t.ID, Name: t.Name, Framework: t.Framework.Name, Phase: string(t.Phase), Checkpoint: t.Framework.Checkpoint,
		})
	}
	return out, nil
}

// runningOn returns an agent's tasks as the master shows them.
func runningOn(c *cluster.Snapshot, a *cluster.Agent) (running []api.NodeTask) {
	for _, t := range a.Tasks {
		f := c.Frameworks[t.Job.Framework]
		running = append(running, api.NodeTask{
			ID: t.ID, Name: t.Name, Framework: c.FrameworkName(t.Job.Framework), Phase: string(t.Phase()), Checkpoint: f != nil && f.Checkpoint,
		})
	}
	return running
}

// AllNodes is Nodes with the unmanaged ones too, and with the hosts that wait for approval.
func (s *Service) AllNodes(selector string) (api.NodeList, error) {
	v := s.state.Snapshot()
	nodes, err := v.SelectAny(nil, selector)
	list := api.NodeList{Nodes: make([]api.Node, len(nodes)), Waiting: waitingHosts(v)}
	for i, n := range nodes {
		list.Nodes[i] = describeNode(&v.Observed, n)
	}
	return list, err
}

func waitingHosts(v *state.View) (list []api.WaitingHost) {
	for _, w := range v.WaitingHosts() {
		list = append(list, DescribeWaiting(w))
	}
	return list
}

// DescribeWaiting leaves the hash out.
func DescribeWaiting(w state.WaitingHost) api.WaitingHost {
	return api.WaitingHost{Name: w.Name, Code: w.Code(), Address: w.Address, AgentID: w.AgentID, Reason: w.Reason, Next: w.Command()}
}

// Nodes returns the enrolled nodes that match a selector, sorted by name.
func (s *Service) Nodes(selector string) ([]api.Node, error) {
	nodes, err := s.state.Select(selector)
	out, observed := make([]api.Node, len(nodes)), s.state.Observed()
	for i, n := range nodes {
		out[i] = describeNode(observed, n)
	}
	return out, err
}

// NodesETag returns what If-Match takes for a change to the named nodes.
func (s *Service) NodesETag(names []string) (string, error) {
	nodes, err := s.state.Snapshot().Select(names, "")
	var revisions []int64
	for _, n := range nodes {
		revisions = append(revisions, n.Revision)
	}
	return ETag(revisions), err
}

// SubclusterOf returns "" for a node that is free, or has been forgotten.
func (s *Service) SubclusterOf(node string) string {
	if n, err := s.state.Node(node); err == nil {
		return n.Spec.Membership.Subcluster
	}
	return ""
}

// Hostnames returns the host to which each node is held, by node.
func (s *Service) Hostnames() map[string]string {
	hostnames := map[string]string{}
	for n := range s.state.Snapshot().Nodes() {
		hostnames[n.Name] = n.Hostname
	}
	return hostnames
}

// stateOf sums n up in a word, and gives the reason unless it is ready.
func stateOf(o *state.Observed, n *state.Node) (api.NodeState, string) {
	switch obstacle, why := o.Obstacle(n, state.AnyObstacle); obstacle {
	case 0:
		return api.NodeReady, ""
	case state.Unmanaged:
		return api.NodeUnmanaged, why
	case state.Offline:
		return api.NodeOffline, why
	case state.Granted, state.Finishing, state.OwesResult:
		return api.NodeChanging, why
	case state.Drifted:
		return api.NodeDrifted, why
	default:
		return api.NodeUnready, why
	}
}

func describeNode(o *state.Observed, n *state.Node) api.Node {
	out := api.Node{
		Name: n.Name, AgentID: n.AgentID, Revision: n.Revision,
		Attributes: n.Attributes.Map(), Layers: n.Spec.Layers(), Facts: n.Facts, FactsProblem: n.FactsProblem,
		Subcluster: n.Spec.Membership.Subcluster, Role: describeRole(n), Cordon: (*api.Cordon)(n.Cordon),
		NoOffers: o.NoOffers(n), Use: useOf(o, n),
	}
	out.Tasks = out.Use.Tasks
	out.State, out.Reason = stateOf(o, n)
	out.Ready = out.State == api.NodeReady
	if n.Status != nil {
		out.Drift = n.Status.Drift
	}
	if len(out.Drift) == 0 {
		out.Drift = o.Differences(n)
	}
	if a := o.AgentOf(n); a != nil && !n.Online() {
		// What the node last reported may be long out of date.
		out.Attributes, out.MesosVersion = a.Attributes.Map(), a.Version
	}
	if n.Agent != nil {
		out.MesosVersion = n.Agent.Version
	}
	if g := n.Grant; g.Stands() {
		out.Grant = &api.NodeGrant{Operation: g.Operation(), Since: g.Since(), Step: string(n.Progress.Step), Detail: n.Progress.Detail}
	}
	return out
}

// describeRole returns nil for a node that has no role and is giving none back.
func describeRole(n *state.Node) *api.NodeRole {
	role := n.Spec.Role
	if n.Agent != nil {
		role = n.Spec.Given(n.Agent.Resources).Role
		if name := n.Spec.UnrecordedRole(n.Agent.Total); name != "" && !n.Grant.Stands() {
			return unrecordedRole(name, n.WholeAgent())
		}
	}
	if role == nil || role.Name == "*" && !n.NeedsTopUp {
		return nil
	}
	out := &api.NodeRole{Name: role.Name, Resources: role.Resources, Static: role.Static}
	if n.Agent != nil {
		dynamic, _ := n.Spec.DynamicRole()
		want, err := plan.Reserve(dynamic, n.Agent.Total)
		if err != nil {
			out.Pending = err.Error()
			return out
		}
		missing, surplus := plan.Outstanding(n.Agent.Total, want)
		whole, _ := plan.Outstanding(nil, want)
		out.Reserved = whole.Minus(missing).Filter(func(r resources.Resource) bool { return r.Role() == role.Name }).String()
		out.Pending = cmp.Or(missing.String(), surplus.String())
	}
	if role.Name == "*" && out.Pending == "" {
		return nil // only a parked disk is outstanding
	}
	return out
}

// unrecordedRole describes our reservations on an agent whose record has no role.
func unrecordedRole(name string, agent *change.AgentView) *api.NodeRole {
	out := &api.NodeRole{Name: name, Reserved: plan.OurReservations(agent.Total).String(), Unrecorded: true}
	// A role for the whole node leaves no CPU unreserved, but for those that others' tasks hold.
	if cluster.OfferedTo("*", agent.Total.Minus(agent.Used())).Scalar("cpus") > 0 {
		out.Resources = agent.Total.Filter(plan.Ours).Reserved().String()
	}
	return out
}
