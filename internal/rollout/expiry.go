package rollout

import (
	"context"
	"time"
)

// expire forgets the nodes whose nodeagent and agent have both been gone for
// NodeExpiry. The store is told when a node goes and when it is back, and nothing
// in between. Only what a running server has seen starts the clock, so the time
// that attrctl was down counts against no node that was there before.
func (e *Engine) expire(ctx context.Context) {
	if e.NodeExpiry <= 0 {
		return
	}
	// Nodes first get the time to find this server.
	wait := max(min(e.NodeExpiry, 5*time.Minute), startupWait)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := e.sweep(ctx); err != nil && ctx.Err() == nil {
			e.Log.Warn("expire nodes", "error", err)
		}
		wait = max(min(e.NodeExpiry/10, time.Hour), time.Second)
	}
}

func (e *Engine) sweep(ctx context.Context) error {
	e.mu.Lock()
	agents := map[*node]string{}
	for _, n := range e.nodes {
		if !n.online() || !n.Away.IsZero() {
			agents[n] = n.AgentID
		}
	}
	e.mu.Unlock()
	for n, id := range agents {
		listed, err := e.listed(ctx, id)
		if err == nil {
			err = e.judge(n, listed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// listed reports whether the master has an agent, or expects it back after a failover.
func (e *Engine) listed(ctx context.Context, agentID string) (bool, error) {
	master, ok := e.Master.(locator)
	if !ok || agentID == "" {
		return agentID != "", nil
	}
	agent, err := master.Locate(ctx, agentID)
	return agent.ID != "", err
}

func (e *Engine) judge(n *node, listed bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.nodes[n.Name] != n:
	case listed || n.online() || !n.Away.IsZero() && n.lastSeen.After(n.Away):
		return e.markAway(n, time.Time{})
	case n.Away.IsZero():
		return e.markAway(n, time.Now())
	case time.Since(n.Away) >= e.NodeExpiry && !n.granted() && !n.Readmission.open():
		e.Log.Info("node expired", "node", n.Name, "away_since", n.Away)
		return e.forget(n)
	}
	return nil
}

func (e *Engine) markAway(n *node, since time.Time) error {
	if n.Away.Equal(since) {
		return nil
	}
	rec := n.nodeRecord
	rec.Away = since
	return e.commit(e.putNode(n, rec))
}
