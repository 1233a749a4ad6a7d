package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

const (
	// stuckAfter is how long an operation may go with no node starting or ending.
	stuckAfter = 30 * time.Second
	// failureMemory is how long a failure is a problem, if nobody answers it.
	failureMemory = 24 * time.Hour
)

var (
	tasksHarmed      = kind{"tasks_harmed", api.Critical}
	operationFailed  = kind{"operation_failed", api.Warning}
	operationPaused  = kind{"operation_paused", api.Warning}
	operationStuck   = kind{"operation_stuck", api.Warning}
	operationRunning = kind{"operation_running", api.Note}
)

func (r *report) checkOperations() {
	// answered holds the nodes that a later operation has changed, or is about to, and the operations undone.
	answered := map[string]bool{}
	for _, op := range slices.Backward(r.view.History()) {
		switch {
		case !op.State.Ended():
			r.checkUnfinished(op)
		case r.now.Sub(op.Finished) > failureMemory:
			continue
		case op.State == operation.Failed && !answered[op.ID]:
			r.checkFailed(op, answered)
		}
		answered[op.Undoes] = true
		for _, c := range op.Changes {
			if c.InEffect() || !op.State.Ended() {
				answered[c.Node] = true
			}
		}
	}
}

func (r *report) checkFailed(op *state.Operation, answered map[string]bool) {
	subject, next := "operation "+op.ID, "attrctl op show "+op.ID
	if c := op.Find(func(c *state.NodeChange) bool { return state.Stops(c) && len(c.Harmed) > 0 }); c != nil {
		r.add(tasksHarmed, subject, fmt.Sprintf("%s: on %s, %s", op.Summary, c.Node, operation.NameHarmed(c.Harmed)), next)
	} else if op.Find(func(c *state.NodeChange) bool {
		return state.Unsettled(c) && !answered[c.Node] && r.view.Node(c.Node) != nil
	}) != nil {
		r.add(operationFailed, subject, fmt.Sprintf("%s failed %s ago: %s", op.Summary, r.since(op.Finished), op.Message), next)
	}
}

func (r *report) checkUnfinished(op *state.Operation) {
	subject, show := "operation "+op.ID, "attrctl op show "+op.ID
	progressed, done := op.Queued, 0
	for _, c := range op.Changes {
		progressed = slices.MaxFunc([]time.Time{progressed, c.Started, c.Finished}, time.Time.Compare)
		if c.State.Ended() {
			done++
		}
	}
	summary := fmt.Sprintf("%s, with %d of %d node(s) done,", op.Summary, done, len(op.Changes))
	waiting := cmp.Or(
		op.Find(func(c *state.NodeChange) bool { return c.State == operation.Running && c.Detail != "" }),
		op.Find(func(c *state.NodeChange) bool { return !c.State.Ended() }),
	)
	switch {
	case op.State == operation.Paused && op.Message != "":
		r.add(operationPaused, subject, summary+" is paused: "+op.Message, show)
	case op.State == operation.Paused:
		r.add(operationPaused, subject, summary+" is paused", "attrctl op resume "+op.ID)
	case waiting != nil && r.now.Sub(progressed) > stuckAfter:
		why := cmp.Or(waiting.Detail, "at step "+string(waiting.Step))
		r.add(operationStuck, subject, fmt.Sprintf("%s has stood still for %s: %s: %s", summary, r.since(progressed), waiting.Node, why), cmp.Or(waiting.Hint, show))
	default:
		r.add(operationRunning, subject, summary+" is running", show)
	}
}
