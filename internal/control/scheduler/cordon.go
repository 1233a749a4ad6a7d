package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/upkeep"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// cordonWait is how long a cordon waits for the master. It outlasts a failover.
	cordonWait = 45 * time.Second
	// drainCordonWait bounds the time that a drain waits for all its nodes to stop taking offers.
	drainCordonWait = 5 * time.Second
	// parallelCordons bounds the load that one drain puts on the master.
	parallelCordons = 16
)

// settleCordons puts on and lifts cordons, a drain's too. They wait for no budget, freeze
// or other change, but on each node they take effect in the order in which they were asked for.
func (r *round) settleCordons(ctx context.Context) {
	earlier := map[string][]item{}
	for _, op := range r.tx.Unfinished() {
		stop := r.stopped(op)
		var cordoned []item
		for _, c := range op.Changes {
			if c.State.Ended() || op.IntentOf(c).Action == "" || r.tx.Node(c.Node) == nil {
				continue
			}
			it := r.item(op, c)
			switch action, blocker := it.intent().Action, opposite(it, earlier[c.Node]); {
			case it.note.cordoning || r.tx.Holder(op.ID, c.Node) != nil:
			case r.skipOutOfScope(it):
				continue
			case stop != wait{} && it.pending():
				r.explain(it, stop)
			case blocker != nil:
				r.explain(it, behind(*blocker))
				r.uncordoned[it.note] = true
			case action == fleet.Cordon:
				r.cordon(ctx, it)
			case action == fleet.Uncordon:
				r.uncordon(ctx, it, earlier[c.Node])
			case c.Inverse == nil || it.node.Cordon == nil:
				r.tx.CordonToDrain(op, c.Node)
				cordoned, r.uncordoned[it.note] = append(cordoned, it), true
			}
			earlier[c.Node] = append(earlier[c.Node], it)
		}
		r.deactivate(ctx, cordoned)
	}
}

// skipOutOfScope gives up a change of automation's that it could no longer ask for, and reports whether it has.
func (r *round) skipOutOfScope(it item) bool {
	if !it.pending() || !it.intent().Maintains() {
		return false
	}
	err := it.node.CheckScope(it.op.Author, it.intent().Action)
	if err != nil {
		r.tx.SaveChange(it.op.ID, it.change.GiveUp(operation.Skipped, err.Error()))
	}
	return err != nil
}

// opposite returns the one of a node's earlier changes that would undo it if that ended later, or nil.
func opposite(it item, earlier []item) *item {
	undoes := fleet.Uncordon
	if it.intent().Action == fleet.Uncordon {
		undoes = fleet.Cordon
	}
	if i := slices.IndexFunc(earlier, func(e item) bool { return e.intent().Action == undoes }); i >= 0 {
		return &earlier[i]
	}
	return nil
}

// uncordon calls off the node's earlier drains, and has it return to service. Automation calls off only its own.
func (r *round) uncordon(ctx context.Context, it item, earlier []item) {
	name := it.node.Name
	for _, e := range earlier {
		c := r.tx.Operation(e.op.ID).Change(name)
		if e.intent().Action != fleet.Drain || c.State.Ended() || it.op.Author.Kind == auth.Automation && e.op.By != it.op.By {
			continue
		}
		if r.tx.Holder(e.op.ID, name) != nil {
			r.tx.Withdraw(name)
		}
		r.tx.SaveChange(e.op.ID, c.GiveUp(operation.Cancelled, "the drain was called off by the uncordon "+it.op.ID))
	}
	if !it.node.Enrolled() {
		r.uncordonUnmanaged(ctx, it)
	} else if r.canTakeGrant(it) {
		r.tx.Grant(it.op, name)
		r.tx.Activate(name, nil)
	}
}

// uncordonUnmanaged has attrctl itself reactivate an agent that has no nodeagent.
func (r *round) uncordonUnmanaged(ctx context.Context, it item) {
	plan, err := r.tx.UncordonPlan(it.node)
	if err != nil {
		r.tx.SaveChange(it.op.ID, it.change.WithResult(change.Result{Outcome: change.Refused, Error: err.Error()}))
		return
	}
	if it.pending() {
		r.startAtMaster(it, change.StepReactivate, plan)
	}
	r.callMaster(ctx, it, r.scheduler.upkeep.LiftCordon, "the node has not returned to service")
}

// deactivate takes the nodes of a drain out of the offers before any of them is
// cleared, so that their tasks do not land on each other.
func (r *round) deactivate(ctx context.Context, items []item) {
	if len(items) == 0 {
		return
	}
	mark := func(cordoning bool) {
		for _, it := range items {
			it.note.cordoning = cordoning
		}
	}
	s := r.scheduler
	r.tx.AfterCommit(func() {
		mark(true)
		s.workers.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, drainCordonWait)
			defer cancel()
			var calls errgroup.Group
			calls.SetLimit(parallelCordons)
			for _, it := range items {
				calls.Go(func() error { return s.upkeep.KeepCordon(ctx, it.node.Name) })
			}
			// Upkeep makes up for a call that has failed, and a write that stores nothing cannot fail.
			_ = calls.Wait()
			_ = s.state.Write(func(*state.Tx) { mark(false) })
		})
	})
}

// cordon stores the cordon and then deactivates the agent. attrctl does this itself,
// with no grant, since a host that needs repair may have no working nodeagent.
func (r *round) cordon(ctx context.Context, it item) {
	if it.pending() {
		r.startAtMaster(it, change.StepDeactivate, it.node.CordonPlan())
		r.tx.Cordon(it.op, it.node.Name)
	}
	s := r.scheduler
	keep := func(ctx context.Context, name string) error {
		// The cordon goes with the agent if its host enrols under another name.
		_ = s.state.Write(func(tx *state.Tx) { name = cmp.Or(tx.NodeOfAgent(it.node.AgentID), name) }) // it stores nothing
		return s.upkeep.KeepCordon(ctx, name)
	}
	r.callMaster(ctx, it, keep, "the cordon is stored and attrctl keeps trying, but the agent still takes offers")
}

// startAtMaster begins a change that attrctl makes itself.
func (r *round) startAtMaster(it item, step change.Step, plan *change.Change) {
	started := it.change.Reset(operation.Running)
	started.Step, started.Plan = step, plan
	started.Inverse = it.intent().Inverse(it.node.Spec, it.node.Cordon != nil, it.node.WholeAgent())
	r.tx.SaveChange(it.op.ID, started)
}

// A masterCall is what attrctl asks of the master for a node.
type masterCall func(ctx context.Context, node string) error

// callMaster ends such a change outside the lock. ifFailed says what a failure leaves.
func (r *round) callMaster(ctx context.Context, it item, call masterCall, ifFailed string) {
	r.tx.AfterCommit(func() {
		it.note.cordoning = true
		r.scheduler.workers.Go(func() { r.scheduler.finishCordon(ctx, it, call, ifFailed) })
	})
}

// retryable reports whether a call has failed in a way that another try may cure.
func retryable(err error) bool {
	return err != nil && !errors.Is(err, change.ErrDenied) && !errors.Is(err, upkeep.ErrNoNode)
}

func (s *Scheduler) finishCordon(ctx context.Context, it item, call masterCall, ifFailed string) {
	n, retry := it.node, backoff.Backoff{First: time.Second, Max: time.Second}
	failure := call(ctx, n.Name)
	for began := time.Now(); retryable(failure) && time.Since(began) < cordonWait; {
		retry.Wait(ctx)
		if ctx.Err() != nil {
			return
		}
		failure = call(ctx, n.Name)
	}
	err := s.state.Write(func(tx *state.Tx) {
		it.note.cordoning = false
		c := tx.Operation(it.op.ID).Change(n.Name)
		result := change.Result{Outcome: change.Applied, Change: c.Plan, Before: n.Attributes, AgentID: n.AgentID}
		if failure != nil {
			result.Outcome = change.Failed
			result.Error = ifFailed + ": " + failure.Error()
		} else if c.Plan != nil && c.Plan.Method == change.None {
			result.Outcome = change.Unchanged
		}
		tx.SaveChange(it.op.ID, c.WithResult(result))
	})
	if err != nil {
		s.log.Error("record cordon", "node", n.Name, "error", err)
	}
}
