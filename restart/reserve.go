package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
)

// lostReplyWait is how long a reservation call with no reply gets to show up in
// the master's books before the difference is worked out again.
const lostReplyWait = 2 * time.Second

// reserve moves our reservations toward those in want, one call at a time. It
// returns once master and agent agree and nothing free is left to move. If
// strict, it heeds a cancel and the deadline, and waits for the rest unless the policy is Keep.
func (r *run) reserve(ctx context.Context, want resources.List, strict bool) error {
	return poll(ctx, func() (bool, error) {
		control := r.link.Control()
		if strict && control.Cancel {
			return false, abort{change.Cancelled, errCancelled}
		}
		// Only a role is topped up later, so a disk is waited for even under Keep.
		done, err := r.reserveNext(ctx, want, func(left resources.Resource) bool {
			return strict && (control.Policy.Tasks != change.Keep || plan.Parked(left))
		})
		if strict && err == nil && !done {
			err = r.checkDeadline(control)
		}
		return done, err
	})
}

// reserveRestarted makes the reservations that follow a restart. If the master
// refuses one, it takes back the others: the old resources may not cover them,
// and the agent would then not start on its old files.
func (r *run) reserveRestarted(ctx context.Context) error {
	err := r.reserve(ctx, r.Restart.New.Total, false)
	if !errors.Is(err, change.ErrDenied) {
		return err
	}
	back := r.reserve(ctx, plan.OurReservations(r.Restart.Old.Total), false)
	if errors.Is(back, change.ErrDenied) {
		return abort{change.Failed, fmt.Errorf("%w; then, taking back what had been reserved: %w", err, back)}
	}
	return cmp.Or(back, err)
}

// reserveNext makes the next call. With none to make it is done, unless something that
// is still in use is awaited.
func (r *run) reserveNext(ctx context.Context, want resources.List, awaited func(resources.Resource) bool) (done bool, err error) {
	agent, master, err := r.observe(ctx, r.link.Master, false)
	if err != nil {
		return r.afterCall(change.StepReserve, err)
	}
	if !master.Agrees(agent.Total) {
		return r.await(change.StepReserve, "waiting for the agent to store the reservation")
	}
	m, ok := plan.NextCall(master.Total, master.Used, want)
	if !ok {
		missing, surplus := plan.Outstanding(master.Total, want)
		if left := missing.Plus(surplus); slices.ContainsFunc(left, awaited) {
			return r.await(change.StepReserve, fmt.Sprintf("waiting for %s to be free", left))
		} else if len(left) > 0 {
			r.note(fmt.Sprintf("this changes its role once the tasks that use it have ended: %s", left))
		}
		return true, nil
	}
	if r.Found == nil {
		r.Found = master.Total
		if err := r.record(); err != nil {
			r.Found = nil
			return false, err
		}
	}
	r.report(change.StepReserve, "")
	err = r.link.Master.Reserve(ctx, agent.AgentID, m)
	if done, verdict := r.afterCall(change.StepReserve, err); err == nil || verdict != nil {
		return done, verdict
	}
	return false, pause(ctx, lostReplyWait)
}
