package restart

import (
	"context"
	"fmt"
	"time"

	"github.com/attrctl/attrctl/resources"
)

// lostReplyWait is how long a reservation call with no reply gets to show up in
// the master's books before the difference is worked out again.
const lostReplyWait = 2 * time.Second

// reserve moves our reservations toward those in want, one call at a time. It
// returns once master and agent agree and nothing free is left to move. If
// strict, it heeds the orders, and waits for the rest unless they say Keep.
func (r *run) reserve(ctx context.Context, want resources.List, strict bool) error {
	return poll(ctx, func() (bool, error) {
		orders := r.link.Orders()
		if strict && orders.Cancel {
			return false, verdict{Cancelled, errCancelled}
		}
		partial := orders.Policy.Tasks == Keep && !r.Result.Change.Method.restarts()
		done, err := r.move(ctx, want, strict && !partial)
		if strict && err == nil && !done {
			err = r.checkDeadline(orders)
		}
		return done, err
	})
}

func (r *run) move(ctx context.Context, want resources.List, all bool) (done bool, err error) {
	agent, master, err := r.observe(ctx, r.link.Master, false)
	if err != nil {
		return r.afterCall(StepReserve, err)
	}
	if !master.Agrees(agent.Total) {
		return r.await(StepReserve, "waiting for the agent to store the reservation")
	}
	m, ok := NextMove(master.Total, master.Used, want)
	if !ok {
		missing, surplus := Outstanding(master.Total, want)
		if left := missing.Plus(surplus); len(left) > 0 && all {
			return r.await(StepReserve, fmt.Sprintf("waiting for %s to be free", left))
		} else if len(left) > 0 {
			r.note(fmt.Sprintf("still in use, so not moved yet: %s", left))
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
	r.report(StepReserve, "")
	err = r.link.Master.Reserve(ctx, agent.AgentID, m)
	if done, verdict := r.afterCall(StepReserve, err); err == nil || verdict != nil {
		return done, verdict
	}
	return false, pause(ctx, lostReplyWait)
}
