package rollout

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// fitWidth bounds the calls that one query has in flight to the master.
const fitWidth = 16

// Fit says how many tasks of one shape fit on the nodes that a query selects.
// Only the master knows whether an agent takes offers, so it is asked of each.
func (e *Engine) Fit(ctx context.Context, q api.FitQuery) (api.Fit, error) {
	shape := fleet.Shape{
		Task: fleet.Size{CPUs: q.CPUs, Mem: q.Mem}, Executor: fleet.Size{CPUs: q.ExecutorCPUs, Mem: q.ExecutorMem},
		Framework: q.Framework, Role: q.Role,
	}
	if err := shape.Check(); err != nil {
		return api.Fit{}, api.Invalid(err)
	}
	nodes, agents, err := e.fitCandidates(q.Selector)
	if err != nil {
		return api.Fit{}, err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(fitWidth)
	for i, agent := range agents {
		g.Go(func() error {
			view, err := e.Master.Observe(ctx, agent.AgentID, false)
			room, n := shape.Fit(view, *agent.whole()), &nodes[i]
			n.Tasks, n.FreeCPUs, n.FreeMem, n.ExecutorRunning, n.Reason = room.Tasks, room.Free.CPUs, room.Free.Mem, room.ExecutorRunning, room.Reason
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return api.Fit{}, api.Errorf(http.StatusBadGateway, "Mesos master: %v", err)
	}
	fit := api.Fit{Nodes: nodes}
	for _, n := range nodes {
		fit.Tasks += n.Tasks
	}
	return fit, nil
}

// fitCandidates returns a row for each node that matches, and by row the agents
// of those that attrctl knows no reason to rule out.
func (e *Engine) fitCandidates(selector string) ([]api.NodeFit, map[int]*leanAgent, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	nodes, err := e.selectNodes(nil, selector)
	rows, agents := make([]api.NodeFit, len(nodes)), map[int]*leanAgent{}
	for i, n := range nodes {
		switch rows[i].Node = n.Name; {
		case n.Cordon != nil:
			rows[i].Reason = "the node is cordoned"
		case !n.online():
			rows[i].Reason = errOffline
		case n.status == nil || n.status.Agent == nil || n.agent == nil:
			rows[i].Reason = "nodeagent has reported no running agent"
		default:
			agents[i] = n.agent
		}
	}
	return rows, agents, err
}
