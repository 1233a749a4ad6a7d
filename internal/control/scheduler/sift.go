package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// offlineWait is how long an operation waits for a node that is offline.
	offlineWait = 5 * time.Second
	// cordonWait is how long a cordon waits for the master. It outlasts a failover.
	cordonWait = 45 * time.Second
)

// sift returns the changes of op that only budgets and turns hold back. It deals with the rest.
func (r *round) sift(ctx context.Context, op *state.Operation) (ready []item) {
	halt, failed := r.halted(op), op.Find(state.Stops) != nil
	for _, c := range op.Changes {
		if c.State == operation.Succeeded && c.Outcome == change.Applied {
			r.pastCanary[op.ID] = true
		}
		if c.State.Ended() {
			continue
		}
		it := r.item(op, c)
		granted := c.State == operation.Running && r.tx.Holder(op.ID, c.Node) != nil
		if granted && r.supervise(it, halt != wait{}, failed) || !granted && r.prepare(ctx, it, halt) {
			ready = append(ready, it)
		}
		if _, taken := r.ahead[c.Node]; !taken {
			r.ahead[c.Node] = it
		}
	}
	return ready
}

// halted says why op may start on no further node.
func (r *round) halted(op *state.Operation) wait {
	failed, harmful := op.Find(state.Stops), ""
	if op.By == auth.Attrctl && op.Regrouping != nil {
		harmful = r.stoppedByHarm()[op.Regrouping.Halts[0]]
	}
	switch freeze := r.tx.Freeze(); {
	case op.Cancelling:
		return wait{why: "the operation is being cancelled"}
	case failed != nil:
		return wait{"stopped by the failure on " + failed.Node, "attrctl op retry " + op.ID}
	case harmful != "":
		return wait{"stopped because " + harmful + " of the same sub-cluster harmed tasks", "attrctl op show " + harmful}
	case op.State == operation.Paused:
		return wait{"the operation is paused", "attrctl op resume " + op.ID}
	case freeze.Frozen && op.Intent.Action != fleet.Cordon:
		return wait{freeze.String(), "attrctl freeze --off"}
	}
	return wait{}
}

// prepare deals with a change that has no grant, and reports whether it is ready for one.
func (r *round) prepare(ctx context.Context, it item, halt wait) bool {
	earlier, queued := r.ahead[it.change.Node]
	switch {
	case it.note.cordoning:
	case it.node == nil:
		r.tx.SaveChange(it.op.ID, it.change.GiveUp(operation.Skipped, "the node has been forgotten"))
	case halt != wait{} && it.pending():
		r.explain(it, halt)
	case it.intent().Action == fleet.Cordon && (!queued || earlier.intent().Action != fleet.Uncordon):
		r.cordon(ctx, it)
	case queued:
		r.explain(it, wait{"operation " + earlier.op.ID + " changes this node first", "attrctl op show " + earlier.op.ID})
	case r.staysOffline(it.node, it.op.Queued):
		r.skipOffline(it)
	default:
		return r.canTakeGrant(it)
	}
	return false
}

func (r *round) canTakeGrant(it item) bool {
	switch obstacle, _ := it.node.Obstacle(state.BlocksGrant); obstacle {
	case 0:
		return true
	case state.Offline, state.Unreported:
		r.explain(it, wait{why: "waiting for nodeagent to connect"})
	default:
		r.explain(it, wait{"the node is still finishing operation " + it.node.Grant.Operation(), "attrctl nodes " + it.node.Name})
	}
	return false
}

// staysOffline reports whether n is offline, and has had its chance to connect.
func (r *round) staysOffline(n *state.Node, since time.Time) bool {
	return !n.Online() && time.Since(since) > offlineWait && time.Since(n.LastSeen) > offlineWait && !r.tx.StartingUp()
}

// skipOffline gives up on a node that is not there. A drain still cordons it.
func (r *round) skipOffline(it item) {
	why := state.OfflineError
	if it.intent().Action == fleet.Drain {
		r.tx.Cordon(it.op, it.node.Name)
		why += "; it is cordoned, but its tasks were not cleared"
	}
	r.tx.SaveChange(it.op.ID, it.change.GiveUp(operation.Skipped, why))
}

// supervise looks after a change whose node holds its grant, and reports whether
// the node is held and waiting for its turn.
func (r *round) supervise(it item, halted, failed bool) bool {
	n := it.node
	switch held := n.Grant.State() == state.GrantHeld; {
	case !n.GrantSeen && r.staysOffline(n, n.Grant.Since()):
		// The node was gone already when it was chosen.
		r.tx.Release(n.Name, state.OfflineError)
	case n.Vanished():
		r.explain(it, waitFor(n, "the node went offline in mid-change, and keeps its grant until it returns"))
	case !n.Online() || n.Grant.CalledOff():
	case held && halted, failed && onlyWaiting(n):
		r.tx.Requeue(n.Name)
	case held:
		return n.Agent != nil // after a restart, its jobs are unknown until it reports
	}
	return false
}

// onlyWaiting reports whether a granted node has done nothing so far but wait for tasks.
func onlyWaiting(n *state.Node) bool {
	return n.Progress.Step == change.StepWait && !n.Grant.Drained()
}

// cordon stores the cordon and then deactivates the agent. attrctl does this itself,
// with no grant, since a host that needs repair may have no working nodeagent.
func (r *round) cordon(ctx context.Context, it item) {
	n := it.node
	if it.pending() {
		started := it.change.Reset(operation.Running)
		started.Step, started.Plan = change.StepDeactivate, n.CordonPlan()
		started.Inverse = it.intent().Inverse(n.Spec, n.Cordon != nil, n.WholeAgent())
		r.tx.SaveChange(it.op.ID, started)
		r.tx.Cordon(it.op, n.Name)
	}
	r.tx.AfterCommit(func() {
		it.note.cordoning = true
		r.scheduler.workers.Go(func() { r.scheduler.finishCordon(ctx, it) })
	})
}

func (s *Scheduler) finishCordon(ctx context.Context, it item) {
	n, retry := it.node, backoff.Backoff{First: time.Second, Max: time.Second}
	failure := s.upkeep.KeepCordon(ctx, n.Name)
	for began := time.Now(); failure != nil && !errors.Is(failure, change.ErrDenied) && time.Since(began) < cordonWait; {
		retry.Wait(ctx)
		if ctx.Err() != nil {
			return
		}
		failure = s.upkeep.KeepCordon(ctx, n.Name)
	}
	err := s.state.Write(func(tx *state.Tx) {
		it.note.cordoning = false
		c := tx.Operation(it.op.ID).Change(n.Name)
		result := change.Result{Outcome: change.Applied, Change: c.Plan, Before: n.Attributes, AgentID: n.AgentID}
		if failure != nil {
			result.Outcome = change.Failed
			result.Error = "the cordon is stored and attrctl keeps trying, but the agent still takes offers: " + failure.Error()
		} else if c.Plan.Method == change.None {
			result.Outcome = change.Unchanged
		}
		tx.SaveChange(it.op.ID, c.WithResult(result))
	})
	if err != nil {
		s.log.Error("record cordon", "node", n.Name, "error", err)
	}
}
