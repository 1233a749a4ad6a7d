package restart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
)

const (
	// firstLookLimit bounds the wait for a master or an agent that does not
	// answer before anything has been touched. It outlasts a master failover.
	firstLookLimit = 45 * time.Second
	// gateValidity is how long the gates' consent stands.
	gateValidity = 5 * time.Second
)

// settle takes the node out of service, waits until its tasks allow the change,
// and then makes it. The plan is made afresh at each look.
func (r *run) settle(ctx context.Context) error {
	r.report(change.StepPlan, "")
	r.release(ctx) // a task that is held cannot be waited for
	var d *draft
	began := time.Now()
	err := poll(ctx, func() (bool, error) {
		control := r.link.Control()
		if control.Unknown {
			return r.await(change.StepPlan, "waiting to hear whether the change still stands")
		}
		if control.Hold {
			r.Began = time.Time{} // the deadline runs from the node's turn
		} else if r.Began.IsZero() {
			r.Began = time.Now()
		}
		if control.Cancel {
			return false, abort{change.Cancelled, errCancelled}
		}
		// On a host with no daemon, nobody else puts managed attributes back.
		// Whatever is wrong with the files, the draft will say.
		_, _ = r.putBackManaged()
		var draftErr error
		d, draftErr = r.draft(ctx, r.Target, control.Policy, leavingMaster{r.link.Master, r.Decommissioned}, r.unheld)
		ready, err := r.advance(ctx, control, began, d, draftErr)
		if err == nil && !ready && !control.Hold {
			err = r.checkDeadline(control)
		}
		return ready, err
	})
	if err != nil {
		return err
	}
	return r.apply(ctx, d)
}

// advance takes the next step toward readiness, given the latest draft or why there is none.
func (r *run) advance(ctx context.Context, control change.Control, began time.Time, d *draft, err error) (ready bool, _ error) {
	untouched := r.Result.Change == nil
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case untouched && errors.Is(err, errTurnedAway):
		return false, abort{change.Refused, err}
	case untouched && r.Target.Activate && isUnknown(err):
		return r.awaitBoot(err, began, control.Policy.BootLimit())
	case untouched && errors.Is(err, errAgentDown):
		return false, abort{change.Refused, fmt.Errorf("%w; start it, or if it cannot start, run `nodeagent apply` on the host", errAgentDown)}
	case isUnknown(err) && (!untouched || time.Since(began) < firstLookLimit):
		return r.await(change.StepPlan, err.Error())
	case err != nil:
		return false, abort{change.Refused, err}
	case untouched:
		d.addWarnings(ctx, r.Target, r.link.Master)
		r.Result.Change, r.Result.Before, r.Result.AgentID = &d.plan, d.Agent.Attributes, d.Agent.AgentID
	case d.Agent.AgentID != r.Result.AgentID:
		return false, abort{change.Refused, fmt.Errorf("someone gave the agent a new ID (%s) during the change", d.Agent.AgentID)}
	}
	return r.clear(ctx, d, control)
}

// awaitBoot has an uncordon wait for an agent that is not there yet.
func (r *run) awaitBoot(missing error, began time.Time, limit time.Duration) (ready bool, err error) {
	if time.Since(began) >= limit {
		return false, abort{change.Refused, fmt.Errorf("after a wait of %s: %w; start it, and uncordon the node again", limit, missing)}
	}
	return r.await(change.StepReturn, missing.Error())
}

// clear takes one step toward a node on which d can be applied.
func (r *run) clear(ctx context.Context, d *draft, control change.Control) (ready bool, err error) {
	switch {
	case r.Target.Activate:
		return r.clearDrain(ctx, d.Agent, d.master, change.StepReactivate), nil
	case r.last.Step == change.StepMove && len(d.plan.With(change.Move)) == 0:
		// The agent was read before the master, and may show a task that has ended since.
		return r.await(change.StepPlan, "")
	case d.plan.Method == change.None && !r.Drained:
		return true, nil
	case d.master.Drain == change.Draining && !r.Drained:
		return r.await(change.StepWait, "someone else is draining the agent")
	case !d.master.Deactivated:
		return r.deactivate(ctx, d)
	case control.Hold:
		return r.await(change.StepHold, "next in line; taking no new tasks until its turn")
	case d.plan.Evicts() && d.master.Drain == "":
		return r.evict(ctx, d, control.Policy)
	case (r.Drained || d.plan.Evicts()) && !r.clearDrain(ctx, d.Agent, d.master, change.StepDrain):
		return false, nil
	case len(d.plan.With(change.Move)) > 0:
		return r.move(ctx, d, control.Policy)
	}
	if waiting := d.plan.With(change.Wait); len(waiting) > 0 {
		return r.await(change.StepWait, fmt.Sprintf("waiting for %d to end: %s", len(waiting), plan.DescribeTasks(waiting)))
	}
	// The master may have sent a task that the agent has yet to see, and the
	// agent's ACLs may hide tasks from us. The master's count shows both.
	if d.plan.Method != change.Reserve || control.Policy.Tasks != change.Keep {
		for _, name := range []string{"cpus", "mem"} {
			if unseen := d.master.Used.Scalar(name) - d.Agent.Used().Scalar(name); unseen > 0.0005 {
				return r.await(change.StepWait, fmt.Sprintf("the master counts %.4g %s more in use than the agent shows: a task is on its way, or ACLs hide it", unseen, name))
			}
		}
	}
	if len(r.Gates) > 0 && time.Since(r.allowed) > gateValidity {
		// The gates take time, so the plan is made once more after them.
		_, err := r.askGates(ctx, d.plan)
		return false, err
	}
	if d.plan.Method == change.RunHook {
		return r.cordon(ctx, d)
	}
	return true, nil
}

func (r *run) askGates(ctx context.Context, c change.Change) (allowed bool, err error) {
	for _, g := range r.Gates {
		if err := g.Review(ctx, c); errors.Is(err, ErrVetoed) {
			return false, abort{change.Refused, err}
		} else if err != nil {
			return r.await(change.StepGate, err.Error())
		}
	}
	r.allowed = time.Now()
	return true, nil
}

func (r *run) deactivate(ctx context.Context, d *draft) (bool, error) {
	if allowed, err := r.askGates(ctx, d.plan); !allowed {
		return false, err
	}
	r.report(change.StepDeactivate, "")
	if !r.Deactivated {
		r.Deactivated = true
		if err := r.record(); err != nil {
			r.Deactivated = false
			return false, err
		}
	}
	return r.afterCall(change.StepDeactivate, r.link.Master.Deactivate(ctx, d.Agent.AgentID))
}

// apply makes the change on a settled node.
func (r *run) apply(ctx context.Context, d *draft) error {
	if d.plan.Method.Restarts() {
		return r.restart(ctx, d)
	}
	if d.plan.Method == change.RunHook {
		return r.beginHook(d)
	}
	if d.plan.Method == change.Reserve {
		if err := r.reserve(ctx, d.desired.Total, true); err != nil {
			return err
		}
	}
	if managed := managedAfter(r.Target, d.Managed); !maps.EqualFunc(managed, d.Managed, slices.Equal) {
		if err := writeState(r.managedPath(), managed); err != nil {
			return abort{change.Refused, fmt.Errorf("record managed attributes: %w", err)}
		}
	}
	if readsFiles(r.Target) {
		// Only a later removal of a flag's file goes unseen if this fails.
		_ = r.keepBaseline(d.Snapshot)
	}
	r.noteUnmoved(d)
	if r.Target.Activate {
		r.Deactivated, r.Drained = d.master.Deactivated, d.master.Drain != ""
	}
	r.Result.Outcome = change.Applied
	if r.Result.Change.Method == change.None {
		r.Result.Outcome = change.Unchanged
	}
	r.enter(closing)
	return nil
}
