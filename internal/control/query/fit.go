package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// Fit says how many tasks of one shape fit on the nodes that a query selects.
func (s *Service) Fit(q api.FitQuery) (api.Fit, error) {
	v := s.state.Snapshot()
	sel, err := attributes.ParseSelector(q.Selector)
	if err != nil {
		return api.Fit{}, fault.Invalid.Wrap(err)
	}
	shape, err := shapeOf(v.Cluster(), q)
	if err != nil {
		return api.Fit{}, err
	}
	fit, fitter := api.Fit{Nodes: []api.NodeFit{}}, fleet.NewFitter(shape, v.Cluster())
	for _, h := range v.Hosts() {
		if h.Matches(sel) {
			room := roomOn(v, h, fitter)
			fit.Tasks += int64(room.Tasks)
			fit.Nodes = append(fit.Nodes, api.NodeFit{
				Node: h.Name, Tasks: int64(room.Tasks), FreeCPUs: room.Free.CPUs, FreeMem: room.Free.Mem,
				ExecutorRunning: room.ExecutorRunning, Reason: room.Reason,
			})
		}
	}
	return fit, nil
}

func shapeOf(c *cluster.Snapshot, q api.FitQuery) (fleet.Shape, error) {
	shape := fleet.Shape{
		Task: cluster.Size{CPUs: q.CPUs, Mem: q.Mem, GPUs: q.GPUs}, Executor: cluster.Size{CPUs: q.ExecutorCPUs, Mem: q.ExecutorMem}, Role: q.Role,
	}
	if err := shape.Check(); err != nil {
		return shape, fault.Invalid.Wrap(err)
	}
	if !c.Known(time.Now()) {
		return shape, fault.MasterUnavailable.Errorf("%s", c.Doubt(time.Now()))
	}
	found, err := findFrameworks(c, q.Framework)
	switch {
	case len(found) == 0:
		return shape, err
	case len(found) > 1:
		return shape, fault.Invalid.Errorf("%d frameworks are called %q; give the ID of one, such as %s", len(found), q.Framework, found[0].ID)
	case q.Role != "" && !slices.Contains(found[0].Roles, q.Role):
		return shape, fault.Invalid.Errorf("framework %q is not subscribed to role %q, but to %s", q.Framework, q.Role, api.ListSome(found[0].Roles))
	}
	if shape.Framework = found[0]; len(found[0].Roles) == 1 {
		shape.Role = cmp.Or(q.Role, found[0].Roles[0])
	}
	return shape, nil
}

// roomOn adds to the master's rules what only attrctl knows of a node.
func roomOn(v *state.View, h state.Host, fitter *fleet.Fitter) fleet.Room {
	if n := h.Node; n.Cordon != nil {
		return fleet.Room{Barrier: fleet.NoOffers, Reason: "the node is cordoned"}
	} else if v.NoOffers(n) != "" {
		return fleet.Room{Barrier: fleet.NoOffers, Reason: v.NoOffers(n)}
	}
	return fitter.Fit(h.Agent)
}
