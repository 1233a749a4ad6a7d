package rollout

import (
	"context"
	"errors"
	"time"

	"github.com/attrctl/attrctl/restart"
)

const (
	// cordonPeriod is how often a cordon is checked at the master.
	cordonPeriod = 5 * time.Second
	// upkeepBackoff follows a call that failed. It also gives a reservation
	// whose reply was lost the time to show in the master's books.
	upkeepBackoff = 5 * time.Second
	upkeepWidth   = 16
)

func (n *node) needsUpkeep() bool {
	return n.Cordon != nil || n.unmet || n.Grant != nil && n.Grant.Released && n.Grant.Deactivated
}

// enlist must follow each change that could make n need upkeep.
func (e *Engine) enlist(n *node) {
	if n.needsUpkeep() {
		e.tended[n] = true
	}
}

// upkeep starts the work that attrctl does outside any grant: keeping cordons,
// reactivating after a released grant, and topping roles up.
func (e *Engine) upkeep(ctx context.Context) {
	var due []*node
	busy := 0
	for n := range e.tended {
		switch {
		case n.tending:
			busy++
		case !n.needsUpkeep():
			delete(e.tended, n)
		case time.Now().After(n.tendAt):
			due = append(due, n)
		}
	}
	slots := make(chan struct{}, upkeepWidth)
	if busy > 0 && len(due) > upkeepWidth {
		return // let the last batch finish
	}
	for _, n := range due {
		n.tending = true
		e.workers.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			e.tend(ctx, n)
		})
	}
}

func (e *Engine) tend(ctx context.Context, n *node) {
	err := errors.Join(e.keepCordon(ctx, n), e.reactivateReleased(ctx, n), e.topUp(ctx, n))
	e.mu.Lock()
	defer e.mu.Unlock()
	n.tending = false
	switch {
	case err != nil && ctx.Err() == nil:
		e.Log.Warn("upkeep", "node", n.Name, "error", err)
		n.tendAt = time.Now().Add(upkeepBackoff)
	case n.Cordon != nil && !n.unmet:
		n.tendAt = time.Now().Add(cordonPeriod)
	}
}

// reactivateReleased does what the node would have done last, had its grant not
// been released.
func (e *Engine) reactivateReleased(ctx context.Context, n *node) error {
	n.calls.Lock()
	defer n.calls.Unlock()
	e.mu.Lock()
	g := n.Grant
	moot := g != nil && (n.Cordon != nil || n.AgentID != g.AgentID)
	// Only the node can tell that its agent has stopped killing new tasks.
	emptied := n.online() && n.status != nil && n.status.Agent != nil && !n.status.Agent.Draining && len(n.status.Agent.Executors) == 0
	e.mu.Unlock()
	if g == nil || !g.Released || !g.Deactivated {
		return nil
	}
	if !moot {
		view, err := e.Master.Observe(ctx, g.AgentID, false)
		switch {
		case err != nil || !view.Registered:
			return err
		case view.Drain != "" && !g.Drained: // someone else's drain, and theirs to end
		case view.Drain == restart.Draining || view.Drain == restart.Drained && !emptied:
			return nil
		default:
			if err := e.Master.Reactivate(ctx, g.AgentID); err != nil {
				return err
			}
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.nodes[n.Name] != n || n.Grant == nil || !n.Grant.Released {
		return nil
	}
	return e.commit(e.editGrant(n, func(g *grant) { g.Deactivated = false }))
}
