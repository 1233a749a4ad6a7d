package restart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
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
	r.report(StepPlan, "")
	r.release(ctx) // a task that is held cannot be waited for
	var d *draft
	began := time.Now()
	err := poll(ctx, func() (bool, error) {
		orders := r.link.Orders()
		if orders.Unknown {
			return r.await(StepPlan, "waiting to hear whether the change still stands")
		}
		if orders.Hold {
			r.Began = time.Time{} // the deadline runs from the node's turn
		} else if r.Began.IsZero() {
			r.Began = time.Now()
		}
		if orders.Cancel {
			return false, verdict{Cancelled, errCancelled}
		}
		ready, err := r.look(ctx, orders, began, &d)
		if err == nil && !ready && !orders.Hold {
			err = r.checkDeadline(orders)
		}
		return ready, err
	})
	if err != nil {
		return err
	}
	return r.apply(ctx, d)
}

// look drafts the plan into d, and takes the next step toward readiness.
func (r *run) look(ctx context.Context, orders Orders, began time.Time, d **draft) (ready bool, err error) {
	// On a host with no daemon, nobody else puts managed attributes back.
	// Whatever is wrong with the files, the draft will say.
	_, _ = r.putBackManaged()

	*d, err = r.draft(ctx, r.Target, orders.Policy, r.link.Master, r.unheld)
	untouched := r.Result.Change == nil
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case untouched && errors.Is(err, errAgentDown):
		return false, verdict{Refused, fmt.Errorf("%w; start it, or if it cannot start, run `nodeagent apply` on the host", errAgentDown)}
	case isUnknown(err) && (!untouched || time.Since(began) < firstLookLimit):
		return r.await(StepPlan, err.Error())
	case err != nil:
		return false, verdict{Refused, err}
	case untouched:
		(*d).addWarnings(ctx, r.Target, r.link.Master)
		r.Result.Change, r.Result.Before, r.Result.AgentID = &(*d).change, (*d).agent.Attributes, (*d).agent.AgentID
	case (*d).agent.AgentID != r.Result.AgentID:
		return false, verdict{Refused, fmt.Errorf("someone gave the agent a new ID (%s) during the change", (*d).agent.AgentID)}
	}
	return r.clear(ctx, *d, orders)
}

// clear takes one step toward a node on which d can be applied.
func (r *run) clear(ctx context.Context, d *draft, orders Orders) (ready bool, err error) {
	switch {
	case r.Target.Activate:
		return r.clearDrain(ctx, d.agent, d.master, StepReactivate), nil
	case d.change.Method == None && !r.Drained:
		return true, nil
	case d.master.Drain == Draining && !r.Drained:
		return r.await(StepWait, "someone else is draining the agent")
	case !d.master.Deactivated:
		return r.deactivate(ctx, d)
	case orders.Hold:
		return r.await(StepHold, "next in line; taking no new tasks until its turn")
	case d.change.Evicts() && d.master.Drain == "":
		return r.evict(ctx, d, orders.Policy)
	case (r.Drained || d.change.Evicts()) && !r.clearDrain(ctx, d.agent, d.master, StepDrain):
		return false, nil
	}
	if waiting := d.change.with(Wait); len(waiting) > 0 {
		return r.await(StepWait, fmt.Sprintf("waiting for %d to end: %s", len(waiting), describe(waiting)))
	}
	// The master may have sent a task that the agent has yet to see, and the
	// agent's ACLs may hide tasks from us. The master's count shows both.
	if d.change.Method != Reserve || orders.Policy.Tasks != Keep {
		for _, name := range []string{"cpus", "mem"} {
			if unseen := d.master.Used.Scalar(name) - d.agent.Used().Scalar(name); unseen > 0.0005 {
				return r.await(StepWait, fmt.Sprintf("the master counts %.4g %s more in use than the agent shows: a task is on its way, or ACLs hide it", unseen, name))
			}
		}
	}
	if len(r.Gates) > 0 && time.Since(r.allowed) > gateValidity {
		// The gates take time, so the plan is made once more after them.
		_, err := r.askGates(ctx, d.change)
		return false, err
	}
	return true, nil
}

func (r *run) askGates(ctx context.Context, c Change) (allowed bool, err error) {
	for _, g := range r.Gates {
		if err := g.Review(ctx, c); errors.Is(err, ErrVetoed) {
			return false, verdict{Refused, err}
		} else if err != nil {
			return r.await(StepGate, err.Error())
		}
	}
	r.allowed = time.Now()
	return true, nil
}

func (r *run) deactivate(ctx context.Context, d *draft) (bool, error) {
	if allowed, err := r.askGates(ctx, d.change); !allowed {
		return false, err
	}
	r.report(StepDeactivate, "")
	if !r.Deactivated {
		r.Deactivated = true
		if err := r.record(); err != nil {
			r.Deactivated = false
			return false, err
		}
	}
	return r.afterCall(StepDeactivate, r.link.Master.Deactivate(ctx, d.agent.AgentID))
}

// apply makes the change on a settled node.
func (r *run) apply(ctx context.Context, d *draft) error {
	if d.change.Method.restarts() {
		return r.restart(ctx, d)
	}
	if d.change.Method == Reserve {
		if err := r.reserve(ctx, d.desired.Total, true); err != nil {
			return err
		}
	}
	if managed := r.Target.managedAfter(d.managed); !maps.EqualFunc(managed, d.managed, slices.Equal) {
		if err := writeState(r.managedPath(), managed); err != nil {
			return verdict{Refused, fmt.Errorf("record managed attributes: %w", err)}
		}
	}
	if r.Target.readsFiles() {
		// Only a later removal of a flag's file goes unseen if this fails.
		_ = r.keepBaseline(d.survey)
	}
	if r.Target.Activate {
		r.Deactivated, r.Drained = d.master.Deactivated, d.master.Drain != ""
	}
	r.Result.Outcome = Applied
	if r.Result.Change.Method == None {
		r.Result.Outcome = Unchanged
	}
	r.enter(closing)
	return nil
}
