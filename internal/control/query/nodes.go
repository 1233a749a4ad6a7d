package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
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
	out := describeNode(n)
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
	out := make([]api.Node, len(nodes))
	for i, n := range nodes {
		out[i] = describeNode(n)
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
func stateOf(n *state.Node) (api.NodeState, string) {
	switch obstacle, why := n.Obstacle(state.AnyObstacle); obstacle {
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

func describeNode(n *state.Node) api.Node {
	out := api.Node{
		Name: n.Name, AgentID: n.AgentID, Revision: n.Revision, Tasks: n.Profile.Tasks,
		Attributes: n.Attributes.Map(), Layers: n.Spec.Layers(), Facts: n.Facts, FactsProblem: n.FactsProblem,
		Subcluster: n.Spec.Membership.Subcluster, Role: describeRole(n), Cordon: (*api.Cordon)(n.Cordon),
	}
	out.State, out.Reason = stateOf(n)
	out.Ready = out.State == api.NodeReady
	if n.Status != nil {
		out.Drift = n.Status.Drift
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

// fitWidth bounds the calls that one Fit has in flight to the master.
const fitWidth = 16

// Fit says how many tasks of one shape fit on the nodes that a query selects.
// Only the master knows whether an agent takes offers, so it is asked of each.
func (s *Service) Fit(ctx context.Context, q api.FitQuery) (api.Fit, error) {
	shape := fleet.Shape{
		Task: fleet.Size{CPUs: q.CPUs, Mem: q.Mem}, Executor: fleet.Size{CPUs: q.ExecutorCPUs, Mem: q.ExecutorMem},
		Framework: q.Framework, Role: q.Role,
	}
	nodes, err := s.state.Select(q.Selector)
	if err := cmp.Or(fault.Invalid.Wrap(shape.Check()), err); err != nil {
		return api.Fit{}, err
	}
	fit := api.Fit{Nodes: make([]api.NodeFit, len(nodes))}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(fitWidth)
	for i, n := range nodes {
		g.Go(func() error {
			room, err := s.roomOn(ctx, n, shape)
			fit.Nodes[i] = api.NodeFit{
				Node: n.Name, Tasks: room.Tasks, FreeCPUs: room.Free.CPUs, FreeMem: room.Free.Mem,
				ExecutorRunning: room.ExecutorRunning, Reason: room.Reason,
			}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return api.Fit{}, fault.MasterUnavailable.Errorf("Mesos master: %w", err)
	}
	for _, n := range fit.Nodes {
		fit.Tasks += n.Tasks
	}
	return fit, nil
}

func (s *Service) roomOn(ctx context.Context, n *state.Node, shape fleet.Shape) (fleet.Room, error) {
	switch {
	case n.Cordon != nil:
		return fleet.Room{Reason: "the node is cordoned"}, nil
	case !n.Online():
		return fleet.Room{Reason: state.OfflineError}, nil
	case n.Status == nil || n.Status.Agent == nil || n.Agent == nil:
		return fleet.Room{Reason: "nodeagent has reported no running agent"}, nil
	}
	view, err := s.master.Observe(ctx, n.Agent.AgentID, false)
	return shape.Fit(view, *n.WholeAgent()), err
}

// resourceRows returns a row for each resource in total, with a sum ahead of
// the rows of a name or a disk that has several.
func resourceRows(total resources.List, load change.Load) []api.ResourceRow {
	var executors, idle resources.List
	for _, e := range load.Executors {
		if executors = append(executors, e.Resources...); e.Idle {
			idle = append(idle, e.Resources...)
		}
	}
	tasks, executors, idle := change.Load{Tasks: load.Tasks}.Used(), executors.Plus(nil), idle.Plus(nil)
	row := func(l resources.List) api.ResourceRow {
		return api.ResourceRow{
			Name: l[0].Name, DiskKind: diskOf(l[0]).Kind, DiskRoot: diskOf(l[0]).Root,
			Total: amount(l), Reserved: amount(l.Filter(func(r resources.Resource) bool { return r.Role() != "*" })),
			Tasks: amount(l.Intersect(tasks)), Executors: amount(l.Intersect(executors)), IdleExecutors: amount(l.Intersect(idle)),
			Free: amount(l.Minus(tasks).Minus(executors)),
		}
	}

	left := slices.SortedStableFunc(slices.Values(total), func(a, b resources.Resource) int {
		return cmp.Or(compareKinds(a, b), cmp.Compare(a.Role(), b.Role()), cmp.Compare(a.Volume, b.Volume))
	})
	var rows []api.ResourceRow
	for len(left) > 0 {
		kind := resources.List(left).Filter(func(r resources.Resource) bool { return compareKinds(r, left[0]) == 0 })
		if left = left[len(kind):]; len(kind) > 1 {
			rows = append(rows, row(kind))
		}
		for _, r := range kind {
			part := row(resources.List{r})
			part.Role, part.ReservedBy, part.Volume = r.Role(), reserver(r), r.Volume
			rows = append(rows, part)
		}
	}
	return rows
}

// compareKinds is zero for resources that may be added up. A disk never adds up
// with another, nor does a resource with fields that we do not know.
func compareKinds(a, b resources.Resource) int {
	unknown := func(r resources.Resource) string {
		if r.Volume != "" {
			return "" // it says how the volume is mounted
		}
		return r.Unknown
	}
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(diskOf(a).Root, diskOf(b).Root), cmp.Compare(diskOf(a).Kind, diskOf(b).Kind),
		cmp.Compare(unknown(a), unknown(b)))
}

func diskOf(r resources.Resource) resources.Disk {
	if r.Disk == nil {
		return resources.Disk{}
	}
	return *r.Disk
}

// amount adds up resources of one kind, whatever their roles.
func amount(l resources.List) string {
	var sum resources.List
	for _, r := range l {
		sum = sum.Plus(resources.List{{Value: r.Value}})
	}
	if len(sum) == 0 {
		return ""
	}
	return sum[0].Value.String()
}

func reserver(r resources.Resource) string {
	if len(r.Reservations) == 0 {
		return ""
	}
	top := r.Reservations[len(r.Reservations)-1]
	if !top.Dynamic {
		return "agent's flags"
	}
	words := []string{top.Principal}
	for _, l := range top.Labels {
		words = append(words, l.Key+"="+l.Value)
	}
	return cmp.Or(strings.TrimSpace(strings.Join(words, " ")), "dynamic reservation")
}
