package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// What an operation with a hook has beyond any other that clears nodes.

// refuseMissingHooks fails every node that lacks the hook, before any other is cleared.
func (r *round) refuseMissingHooks(op *state.Operation) {
	if op.Intent.Hook == "" {
		return
	}
	for _, c := range op.Changes {
		if n := r.tx.Node(c.Node); n != nil && c.State == operation.Pending {
			if err := n.CheckHook(op.Intent.Hook); err != nil {
				r.tx.SaveChange(op.ID, c.WithResult(change.Result{Outcome: change.Refused, Error: err.Error()}))
			}
		}
	}
}

// BeginHook is the last word ahead of n's hook. It cordons the node, or refuses.
func (s *Scheduler) BeginHook(tx *state.Tx, n *state.Node) (refusal error) {
	switch op, _ := tx.ChangeOf(n); {
	case n.Grant.RunsHook():
	case n.Grant.Intent().Hook == "":
		return fault.Conflict.Errorf("operation %s runs no hook", op.ID)
	case n.Grant.State() != state.GrantActive || op.Cancelling:
		return fault.Conflict.Errorf("operation %s has not given %s its turn", op.ID, n.Name)
	default:
		// A reboot cannot be undone, and may take long: none begins in an operation that has been stopped.
		if w := s.newRound(tx, time.Now()).halted(op); w != (wait{}) {
			tx.Requeue(n.Name)
			return fault.Conflict.Errorf("%s", w.why)
		}
		tx.PermitHook(n.Name)
	}
	return nil
}

// superviseHook gives a host its time to return.
func (r *round) superviseHook(it item) {
	switch n := it.node; {
	case n.Vanished():
		r.tx.FailReturn(n.Name)
	case n.Rebooting():
		r.explain(it, wait{why: fmt.Sprintf("the host is away, as for a reboot, and has %s to return", n.Grant.ReturnLimit())})
	}
}

// unhealthy returns what is still missing of the services that op has taken off its finished nodes.
func (r *round) unhealthy(op *state.Operation) floor.Obstacle {
	o, known := r.unrecovered[op.ID]
	if known || op.Intent.Hook == "" || op.Request.EvictTogether {
		return o
	}
	var jobs []change.Job
	for _, c := range op.Changes {
		if n := r.tx.Node(c.Node); n != nil && c.State == operation.Succeeded {
			for _, e := range n.Evicted {
				if e.Until.Add(-r.tx.ReplacementWait()).After(op.Created) {
					jobs = append(jobs, e.Job)
				}
			}
		}
	}
	if len(jobs) > 0 {
		o = r.floors().Recovered(jobs, r.request(op))
	}
	r.unrecovered[op.ID] = o
	return o
}

// conclude is Conclude, but maintenance succeeds only once the services of its last node are healthy too.
func (r *round) conclude(op *state.Operation) bool {
	if op.Intent.Hook == "" || op.Cancelling {
		return Conclude(r.tx, op)
	}
	if verdict, _ := Verdict(op); verdict != operation.Succeeded || r.unhealthy(op).Cause == 0 {
		return Conclude(r.tx, op)
	}
	o := r.unhealthy(op)
	if o.Overdue {
		rec := op.OperationRecord
		rec.State, rec.Message, rec.Finished = operation.Failed, "every node has run its hook, but "+o.Why, r.now
		r.tx.SaveOperation(rec)
	}
	return o.Overdue
}

// waitForBorrowed has a sub-cluster borrow a free node if a member's tasks would have no room on
// the others. The member waits for it as long as for a replacement, and then goes ahead without.
func (r *round) waitForBorrowed(it item) wait {
	name := it.node.Spec.Membership.Subcluster
	if it.intent().Hook == "" || name == "" || !it.takesTasks() {
		return wait{}
	}
	op, members := r.tx.Operation(it.op.ID), r.members()[name]
	b := op.BorrowingOf(name)
	if b == nil {
		if r.floors().FitWithin(r.losses(it), members) {
			return wait{}
		}
		b = &state.Borrowing{Subcluster: name, Size: len(members) + 1, Since: r.now}
	}
	if len(members) >= b.Size || r.now.Sub(b.Since) > r.tx.ReplacementWait() || !r.subclusters().CanBorrow(op, name) {
		return wait{}
	}
	if op.BorrowingOf(name) == nil {
		rec := op.OperationRecord
		rec.Borrowings = append(slices.Clone(rec.Borrowings), *b)
		r.tx.SaveOperation(rec)
	}
	return wait{"waiting for sub-cluster " + name + " to borrow a free node, since its tasks have no room elsewhere", "attrctl subcluster show " + name}
}

// membersOf returns the agent IDs of each sub-cluster's members.
func membersOf(v *state.View) map[string]map[string]bool {
	members := map[string]map[string]bool{}
	for n := range v.Nodes() {
		name := n.Spec.Membership.Subcluster
		if members[name] == nil {
			members[name] = map[string]bool{}
		}
		members[name][n.AgentID] = true
	}
	return members
}
