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
func (s *Service) Node(name string) (api.Node, error) {
	n, err := s.state.Node(name)
	if err != nil {
		return api.Node{}, err
	}
	out := describeNode(s.state.Observed(), n)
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

// Nodes returns the nodes that match a selector, sorted by name.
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
		Name: n.Name, AgentID: n.AgentID, Revision: n.Revision, Tasks: n.Profile.Tasks,
		Attributes: n.Attributes.Map(), Layers: n.Spec.Layers(), Facts: n.Facts, FactsProblem: n.FactsProblem,
		Subcluster: n.Spec.Membership.Subcluster, Role: describeRole(n), Cordon: (*api.Cordon)(n.Cordon),
		NoOffers: o.NoOffers(n), Use: useOf(n),
	}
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
		out.Attributes, out.Use, out.Tasks = a.Attributes.Map(), useOfAgent(a), len(a.Tasks)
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
