package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// grant lets n make its part of an operation, or lifts the hold on it. With
// hold, the node goes no further than deactivating its agent.
func (r *round) grant(p *part, n *node, hold bool) error {
	var jobs []stake
	if !hold {
		jobs, r.evictors = r.stakes(p), nil
	}
	if p.State == api.Running {
		return r.commit(r.editGrant(n, func(g *grant) { g.Hold, g.Jobs, g.Since = false, jobs, time.Now() }))
	}

	in := p.intent()
	p.moot = r.moot(p)
	part := p.partRecord
	part.Attempts++
	part.reset(api.NodeChange{State: api.Running, Started: time.Now()})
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
	if err := r.commitAmidReaders(r.putPart(p, part), r.putNode(n, rec)); err != nil {
		return err
	}
	n.progress, n.taken = restart.Progress{}, false
	r.granted = append(r.granted, n)
	r.spendIn(concerned(n, in))
	return nil
}

// grantees returns the nodes that count against the budget, sorted by name.
func (e *Engine) grantees() []*node { return slices.SortedFunc(maps.Keys(e.holders), byName) }

// hintFor returns the command for one who is waiting for n's grant to end.
func hintFor(n *node) string {
	if n.vanished() {
		return "attrctl op release " + n.Grant.Operation + " " + n.Name
	}
	return "attrctl nodes " + n.Name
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
	rec, g := n.nodeRecord, *n.Grant
	g.Released = true
	rec.Grant, rec.Evicted = &g, e.evictedBy(&g)
	writes := []write{e.putNode(n, rec)}
	if p := e.partOf(n); p.State == api.Running {
		rec := p.partRecord
		rec.State, rec.Error, rec.Step, rec.Detail, rec.Hint, rec.Finished = api.Skipped, why, "", "", "", time.Now()
		writes = append(writes, e.putPart(p, rec))
	}
	return writes
}
