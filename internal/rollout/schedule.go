package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

const (
	// offlineWait is how long an operation waits for a node that is offline,
	// and startupWait how long nodes get to find a server that has just started.
	offlineWait = 5 * time.Second
	startupWait = 15 * time.Second

	errOffline = "the node is offline: its nodeagent is not connected"
)

// A round is one look at everything that is waiting.
type round struct {
	*Engine
	granted []*node
	// promised are the parts put off to the next round. In this one they count as
	// granted under every limit. A later operation with a larger budget may still pass them.
	promised []*part
	// changing counts granted and promised by sub-cluster. It is filled in on first use.
	changing map[string]int
	// ahead is, for each node, the earliest unfinished part on it.
	ahead map[string]*part
	// proven holds the operations that have changed one node with no harm.
	proven map[*operation]bool
	// lost are the granted nodes that have vanished. It is filled in on first use.
	lost []*node
	// blind is true while the fleet's tasks are not all known.
	blind bool
	// evictors has the node whose turn it is, by job. It is filled in on first use.
	evictors map[job]*node
	// running counts each job's tasks. It is filled in on first use.
	running map[job]int
	// full is the latest word on a full budget, which thousands of parts may share.
	full struct {
		limit int
		why   string
	}
}

// schedule ends what is done and starts what may start.
func (e *Engine) schedule(ctx context.Context) error {
	r := &round{Engine: e, ahead: map[string]*part{}, proven: map[*operation]bool{}}
	var ready []*part
	for _, op := range slices.Clone(e.history) {
		if op.State.Ended() {
			continue
		}
		if err := e.conclude(op); err != nil {
			return err
		}
		if op.State.Ended() {
			continue
		}
		parts, err := r.sift(ctx, op)
		if err != nil {
			return err
		}
		ready = append(ready, parts...)
	}
	if len(ready) == 0 {
		return nil
	}
	r.granted, r.blind = e.grantees(), e.unheard()
	return r.admit(ready)
}

// sift returns the parts of op that only budgets and turn-taking hold back. It
// deals with the rest.
func (r *round) sift(ctx context.Context, op *operation) (ready []*part, err error) {
	halt, hint := r.halted(op)
	failed := op.stoppedBy() != nil
	for _, p := range op.parts {
		if p.Outcome == restart.Applied && p.State == api.Succeeded {
			r.proven[op] = true
		}
		if p.State.Ended() {
			continue
		}
		earlier := r.ahead[p.Node]
		if earlier == nil {
			r.ahead[p.Node] = p
		}
		n, cordon := r.nodes[p.Node], p.intent().Action == api.ActionCordon
		switch holder := r.holder(p); {
		case holder != nil && p.State == api.Running:
			var turn bool
			if turn, err = r.supervise(p, holder, halt != "", failed); turn {
				ready = append(ready, p)
			}
		case p.working:
		case n == nil:
			err = r.skip(p, "the node has been forgotten")
		case halt != "" && p.State == api.Pending:
			r.explain(p, halt, hint)
		case cordon && (earlier == nil || earlier.intent().Action != api.ActionUncordon):
			// A cordon needs neither the node nor a place in the budget.
			err = r.cordon(ctx, p, n)
		case earlier != nil:
			r.explain(p, "operation "+earlier.op.ID+" changes this node first", "attrctl op show "+earlier.op.ID)
		case !n.online() && r.waitedFor(n, op.Queued, offlineWait):
			err = r.skipOffline(p, n)
		case !n.online() || n.status == nil:
			r.explain(p, "waiting for nodeagent to connect", "")
		case n.owesResult(), n.Grant != nil && n.Grant.Deactivated:
			r.explain(p, "the node is still finishing operation "+n.Grant.Operation, "attrctl nodes "+n.Name)
		default:
			ready = append(ready, p)
		}
		if err != nil {
			return nil, err
		}
	}
	return ready, nil
}

// halted says why op may start on no further node, or returns "".
func (r *round) halted(op *operation) (why, hint string) {
	switch failed, harmful := op.stoppedBy(), r.harmfulSibling(op); {
	case op.Cancelling:
		return "the operation is being cancelled", ""
	case failed != nil:
		return "stopped by the failure on " + failed.Node, "attrctl op retry " + op.ID
	case harmful != nil:
		return "stopped because " + harmful.ID + " of the same sub-cluster harmed tasks", "attrctl op show " + harmful.ID
	case op.State == api.Paused:
		return "the operation is paused", "attrctl op resume " + op.ID
	case r.meta.Freeze.Frozen && op.Intent.Action != api.ActionCordon:
		return frozenBy(r.meta.Freeze), "attrctl freeze --off"
	}
	return "", ""
}

// waitedFor reports whether n has had its chance to connect.
func (r *round) waitedFor(n *node, since time.Time, wait time.Duration) bool {
	return time.Since(since) > wait && time.Since(n.lastSeen) > wait && time.Since(r.started) > startupWait
}

func (r *round) skip(p *part, why string) error {
	rec := p.partRecord
	rec.reset(api.NodeChange{State: api.Skipped, Error: why, Finished: time.Now()})
	return r.commit(r.putPart(p, rec))
}

// supervise looks after a part whose node holds its grant, and reports whether
// the node is on hold and waiting for its turn.
func (r *round) supervise(p *part, n *node, halted, failed bool) (bool, error) {
	switch g := n.Grant; {
	case !n.online() && !n.taken && r.waitedFor(n, g.Since, offlineWait):
		// The node was gone already when it was chosen.
		return false, r.commit(r.release(n, errOffline)...)
	case n.vanished():
		r.explain(p, "the node went offline in mid-change, and keeps its grant until it returns", hintFor(n))
	case !n.online() || g.Withdrawn:
	case g.Hold && halted, failed && n.waiting():
		return false, r.requeue(n)
	case g.Hold:
		return n.agent != nil, nil // after a restart, its jobs are unknown until it reports
	}
	return false, nil
}

// requeue calls n's change off, to be tried again later.
func (r *round) requeue(n *node) error {
	return r.commit(r.editGrant(n, func(g *grant) { g.Withdrawn, g.Requeue = true, true }))
}
