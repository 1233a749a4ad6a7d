package rollout

import (
	"context"

	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// noteRole works out whether n's role holds in full.
func (e *Engine) noteRole(n *node) {
	unmet := false
	if claim, ok := n.Spec.Claim(); ok && n.agent != nil {
		if want, err := claim.Reserve(n.agent.Total); err == nil {
			missing, surplus := restart.Outstanding(n.agent.Total, want)
			unmet = len(missing)+len(surplus) > 0
		}
	}
	if unmet != n.unmet {
		n.unmet = unmet
		n.stir()
	}
}

// topUp makes the next reservation call for a role that tasks have held back.
func (e *Engine) topUp(ctx context.Context, n *node) error {
	n.calls.Lock()
	defer n.calls.Unlock()
	e.mu.Lock()
	claim, _ := n.Spec.Claim()
	agent := n.agent
	may := n.unmet && n.online() && !n.granted() && n.status.Unfinished == "" && !e.meta.Freeze.Frozen
	e.mu.Unlock()
	if !may {
		return nil
	}
	// Tasks may hold on for days, so the master is asked only once the agent
	// shows something free.
	if _, ok := nextMove(claim, agent.Total, agent.whole().Used()); !ok {
		return nil
	}
	view, err := e.Master.Observe(ctx, agent.AgentID, false)
	if err != nil || !view.Agrees(agent.Total) {
		return err
	}
	if move, ok := nextMove(claim, view.Total, view.Used); ok {
		to := "*"
		if move.To != nil {
			to = move.To.Role
		}
		e.Log.Info("topping up role", "node", n.Name, "resources", move.Resources.String(), "to", to)
		return e.Master.Reserve(ctx, agent.AgentID, move)
	}
	return nil
}

func nextMove(claim restart.Role, total, used resources.List) (restart.Move, bool) {
	want, err := claim.Reserve(total)
	if err != nil {
		return restart.Move{}, false // the node's view gives the reason
	}
	return restart.NextMove(total, used, want)
}
