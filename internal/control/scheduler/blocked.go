package scheduler

import (
	"fmt"
	"time"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// No node waits for a floor for ever. Its operation pauses, or the node is skipped.

// A pause is one that an operation may be due for.
type pause struct {
	why string
	// atOnce is false if the operation's other nodes may go on first.
	atOnce bool
}

// stuck reports whether the node waits for something that no change under way will bring about.
func (n *note) stuck() bool { return !n.stuckSince.IsZero() }

// noteObstacle keeps track of how long a floor has held a node back, and reports whether it is stuck.
func (r *round) noteObstacle(it item) bool {
	o, id := r.obstacles[it.note], it.op.ID
	if o.Cause != floor.Floor && o.Cause != floor.Protected {
		it.note.stuckSince, r.progressing[id] = time.Time{}, true
		if o.Overdue {
			r.pauses[id] = pause{it.node.Name + " is held back: " + o.Why, true}
		}
		return false
	}
	if !it.note.stuck() {
		it.note.stuckSince = r.now
	}
	if _, due := r.pauses[id]; !due && !r.skips(it) && r.now.After(r.request(it.op).Due(it.note.stuckSince)) {
		r.pauses[id] = pause{why: it.node.Name + " is held back: " + o.Why}
	}
	return true
}

// skips reports whether a stuck node waits until its deadline, as under the policy wait.
// A sub-cluster then picks another, which it would not do for an operation that has paused.
func (r *round) skips(it item) bool {
	return r.obstacles[it.note].Cause == floor.Protected || it.op.By == auth.Attrctl
}

// giveUp skips a stuck node whose deadline has passed, and reports whether it did.
func (r *round) giveUp(it item) bool {
	request := r.request(it.op)
	request.Wait = it.policy().Limit()
	if !r.skips(it) || !r.now.After(request.Due(it.note.stuckSince)) {
		return false
	}
	r.tx.GiveUp(it.op, it.node.Name, fmt.Sprintf("the deadline of %s passed: %s", request.Wait, r.obstacles[it.note].Why))
	return true
}

// pauseBlocked pauses the operations that a floor has held back for too long.
func (r *round) pauseBlocked() {
	for id, p := range r.pauses {
		if p.atOnce || !r.progressing[id] {
			rec := r.tx.Operation(id).OperationRecord
			rec.State, rec.Message = operation.Paused, p.why
			r.tx.SaveOperation(rec)
		}
	}
}

// endPause takes the reason for its own pause off an operation that has been resumed, or has overruled the floors.
func (r *round) endPause(op *state.Operation) {
	if op.Message != "" && (op.State == operation.Running || op.Request.EvictTogether) {
		rec := op.OperationRecord
		rec.State, rec.Message = operation.Running, ""
		r.tx.SaveOperation(rec)
	}
}
