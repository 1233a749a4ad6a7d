package rollout

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// cordonWait is how long a cordon waits for the master. It outlasts a failover.
const cordonWait = 45 * time.Second

// cordonOf returns the cordon that p puts on n. One already there keeps its date.
func cordonOf(p *part, n *node) *api.Cordon {
	c := api.Cordon{By: p.op.By, Since: time.Now()}
	if n.Cordon != nil {
		c = *n.Cordon
	}
	c.Reason = cmp.Or(p.op.Request.Reason, c.Reason)
	return &c
}

func cordonPlan(n *node) *restart.Change {
	if n.Cordon != nil {
		return &restart.Change{Method: restart.None}
	}
	return &restart.Change{Method: restart.Offers}
}

// cordon stores the intent and then deactivates the agent. attrctl does this
// itself, since a host that needs repair may have no working nodeagent.
func (r *round) cordon(ctx context.Context, p *part, n *node) error {
	if p.State == api.Pending {
		part, rec := p.partRecord, n.nodeRecord
		part.reset(api.NodeChange{State: api.Running, Step: restart.StepDeactivate, Plan: cordonPlan(n), Started: time.Now()})
		part.Inverse = p.intent().inverse(n)
		rec.Cordon, rec.Revision = cordonOf(p, n), r.nextRevision()
		if err := r.commit(r.putPart(p, part), r.putNode(n, rec)); err != nil {
			return err
		}
	}
	p.working = true
	e := r.Engine
	e.workers.Go(func() {
		err := e.keepCordon(ctx, n)
		for giveUp := time.Now().Add(cordonWait); err != nil && !errors.Is(err, restart.ErrDenied) && time.Now().Before(giveUp); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				err = e.keepCordon(ctx, n)
			}
		}
		e.endCordon(p, n, err)
	})
	return nil
}

// skipOffline gives up on a node that is not there. A drain still cordons it.
func (r *round) skipOffline(p *part, n *node) error {
	if p.intent().Action != api.ActionDrain {
		return r.skip(p, errOffline)
	}
	rec := n.nodeRecord
	rec.Cordon, rec.Revision = cordonOf(p, n), r.nextRevision()
	if err := r.commit(r.putNode(n, rec)); err != nil {
		return err
	}
	return r.skip(p, errOffline+"; it is cordoned, but its tasks were not cleared")
}

func (e *Engine) endCordon(p *part, n *node, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p.working = false
	result := restart.Result{Outcome: restart.Applied, Change: p.Plan, Before: n.Attributes, AgentID: n.AgentID}
	if err != nil {
		result.Outcome, result.Error = restart.Failed, "the cordon is stored and attrctl keeps trying, but the agent still takes offers: "+err.Error()
	} else if p.Plan.Method == restart.None {
		result.Outcome = restart.Unchanged
	}
	rec := p.partRecord
	rec.SetResult(result)
	if err := e.commit(e.putPart(p, rec)); err != nil {
		e.Log.Error("record cordon", "node", n.Name, "error", err)
	}
}

// keepCordon deactivates a cordoned node's agent if it is active. An agent that
// the master does not list gets no offers, and is looked at again later.
func (e *Engine) keepCordon(ctx context.Context, n *node) error {
	n.calls.Lock()
	defer n.calls.Unlock()
	e.mu.Lock()
	id, wanted := n.AgentID, n.Cordon != nil && (!n.granted() || !n.Grant.Target.Activate)
	e.mu.Unlock()
	if id == "" || !wanted {
		return nil
	}
	view, err := e.Master.Observe(ctx, id, false)
	if err != nil || view.Deactivated {
		return err
	}
	// Mesos keeps the bit for an agent that is unreachable, if it knows of it.
	if err := e.Master.Deactivate(ctx, id); view.Registered || errors.Is(err, restart.ErrDenied) {
		return err
	}
	return nil
}
