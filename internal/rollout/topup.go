package rollout

import (
	"context"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// noteRole works out whether n's role and its parked disks are reserved in full.
func (e *Engine) noteRole(n *node) {
	unmet := false
	if n.agent != nil && (n.Spec.Role != nil || len(n.Spec.Parked) > 0) {
		want, _ := n.Spec.Reserve(n.agent.Total) // the node's view gives the reason
		missing, surplus := restart.Outstanding(n.agent.Total, want)
		unmet = len(missing)+len(surplus) > 0
	}
	if unmet != n.unmet {
		n.unmet = unmet
		e.enlist(n)
		n.stir()
	}
}

// topUp makes the next reservation call for a role that tasks have held back, or
// for what a framework has unreserved.
func (e *Engine) topUp(ctx context.Context, n *node) error {
	n.calls.Lock()
	defer n.calls.Unlock()
	e.mu.Lock()
	spec, agent := n.Spec, n.agent
	if g := n.Grant; g != nil && g.ID != "" {
		spec.Parked = nil // a released grant may have opened one
	}
	may := n.unmet && n.online() && !n.granted() && n.status.Unfinished == "" && !e.meta.Freeze.Frozen
	e.mu.Unlock()
	if !may {
		return nil
	}
	// Tasks may hold on for days, so the master is asked only once the agent
	// shows something free.
	if _, ok := nextMove(spec, agent.Total, agent.whole().Used()); !ok {
		return nil
	}
	view, err := e.Master.Observe(ctx, agent.AgentID, false)
	if err != nil || !view.Agrees(agent.Total) {
		return err
	}
	if move, ok := nextMove(spec, view.Total, view.Used); ok {
		to := "*"
		if move.To != nil {
			to = move.To.Role
		}
		e.Log.Info("topping up role", "node", n.Name, "resources", move.Resources.String(), "to", to)
		return e.Master.Reserve(ctx, agent.AgentID, move)
	}
	return nil
}

func nextMove(spec fleet.Spec, total, used resources.List) (restart.Move, bool) {
	want, _ := spec.Reserve(total) // the node's view gives the reason
	return restart.NextMove(total, used, want)
}
