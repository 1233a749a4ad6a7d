package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/internal/words"
)

const (
	// An operation may go with no node starting or ending for stuckAfter, or for
	// slowAfter if it waits for something that can be expected to come.
	stuckAfter = 30 * time.Second
	slowAfter  = 5 * time.Minute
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

// runsHook reports whether c's node is in its hook, or returning from it. Each has a time limit of its own.
func (r *report) runsHook(op *state.Operation, c *state.NodeChange) bool {
	n := r.view.Holder(op.ID, c.Node)
	return n != nil && n.Grant.RunsHook()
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
	summary := fmt.Sprintf("%s, with %d of %s done,", op.Summary, done, words.Counted(len(op.Changes), "node"))
	waiting := r.overdue(op, r.now.Sub(progressed))
	switch {
	case op.State == operation.Paused && op.Message != "":
		r.add(operationPaused, subject, summary+" is paused: "+op.Message, show)
	case op.State == operation.Paused:
		r.add(operationPaused, subject, summary+" is paused", "attrctl op resume "+op.ID)
	case waiting != nil:
		why := cmp.Or(waiting.Detail, "at step "+string(waiting.Step))
		r.add(operationStuck, subject, fmt.Sprintf("%s has stood still for %s: %s: %s", summary, r.since(progressed), waiting.Node, why), cmp.Or(waiting.Hint, show))
	default:
		r.add(operationRunning, subject, summary+" is running", show)
	}
}

// overdue returns the change that has kept op waiting for too long, or nil.
func (r *report) overdue(op *state.Operation, waited time.Duration) *state.NodeChange {
	working := func(c *state.NodeChange) bool { return c.State == operation.Running && c.Step != change.StepHold }
	if op.Find(working) != nil {
		return op.Find(func(c *state.NodeChange) bool { return working(c) && !r.runsHook(op, c) && waited > r.patience(op, c) })
	}
	// If one that goes first is stuck, it has a line of its own.
	goesFirst := func(other *state.Operation) bool { return other.Order < op.Order || other.Find(working) != nil }
	if waited <= slowAfter || slices.ContainsFunc(r.view.Unfinished(), goesFirst) {
		return nil
	}
	return op.Find(func(c *state.NodeChange) bool { return !c.State.Ended() })
}

// patience returns how long the step that c is at takes in a healthy cluster.
func (r *report) patience(op *state.Operation, c *state.NodeChange) time.Duration {
	switch policy := op.PolicyOf(c); {
	case c.Step == change.StepGate:
		return stuckAfter
	case c.Step != change.StepWait:
		return slowAfter
	case policy.Tasks == change.Evict:
		return policy.EvictAfter + slowAfter
	case r.awaitsBatchWork(c):
		return slowAfter
	}
	return stuckAfter
}

// awaitsBatchWork reports whether all the tasks that c waits for are of jobs whose tasks finish by themselves.
func (r *report) awaitsBatchWork(c *state.NodeChange) bool {
	n := r.view.Node(c.Node)
	if n == nil || c.Plan == nil || r.view.AgentOf(n) == nil {
		return false
	}
	batch := false
	for _, t := range r.view.AgentOf(n).Tasks {
		if slices.ContainsFunc(c.Plan.With(change.Wait), func(a change.Affected) bool { return a.ID == t.ID }) {
			if batch = r.view.Cluster().Outcomes[t.Job].Ending == cluster.Finished; !batch {
				break
			}
		}
	}
	return batch
}
