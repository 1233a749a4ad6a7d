package rollout

import (
	"fmt"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// grant lets n make its part of an operation, or lifts the hold on it. With
// hold, the node goes no further than deactivating its agent.
func (r *round) grant(p *part, n *node, hold bool) error {
	var jobs []job
	if !hold {
		jobs = r.jobsAtStake(p)
		r.expectReplacements(jobs)
	}
	if p.State == api.Running {
		return r.commit(r.editGrant(n, func(g *grant) { g.Hold, g.Jobs, g.Since = false, jobs, time.Now() }))
	}

	in := p.intent()
	part := p.partRecord
	part.Attempts++
	part.NodeChange = api.NodeChange{Node: p.Node, State: api.Running, Started: time.Now()}
	if part.Attempts == 1 || in.Action != api.ActionDrain {
		// A drain's first attempt has cordoned the node already.
		part.Inverse = in.inverse(n)
	}
	rec := n.nodeRecord
	rec.Grant = &grant{
		ID: fmt.Sprintf("%s.%d", p.op.ID, part.Attempts), Operation: p.op.ID, AgentID: n.AgentID,
		Intent: in, Target: in.target(n.Spec), Since: time.Now(), Jobs: jobs, Hold: hold,
	}
	if in.Action == api.ActionDrain {
		rec.Cordon, rec.Revision = cordonOf(p, n), r.nextRevision()
	}
	if err := r.commit(r.putPart(p, part), r.putNode(n, rec)); err != nil {
		return err
	}
	n.progress, n.taken = restart.Progress{}, false
	r.granted = append(r.granted, n)
	return nil
}

func (e *Engine) editGrant(n *node, edit func(*grant)) write {
	rec, g := n.nodeRecord, *n.Grant
	edit(&g)
	rec.Grant = &g
	return e.putNode(n, rec)
}

// release takes n's grant out of the budget without the node's word. The node
// may then only recover locally, and reactivation falls to attrctl.
func (e *Engine) release(n *node, why string) []write {
	writes := []write{e.editGrant(n, func(g *grant) { g.Released = true })}
	if p := e.partOf(n); p.State == api.Running {
		rec := p.partRecord
		rec.State, rec.Error, rec.Step, rec.Detail, rec.Hint, rec.Finished = api.Skipped, why, "", "", "", time.Now()
		writes = append(writes, e.putPart(p, rec))
	}
	e.awaitReplacements(n.Grant)
	return writes
}
