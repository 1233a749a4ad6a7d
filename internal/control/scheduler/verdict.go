package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/operation"
)

// Verdict returns the state in which op's changes end it, and why, or Running.
func Verdict(op *state.Operation) (operation.State, string) {
	var missed []*state.NodeChange
	pending := 0
	for _, c := range op.Changes {
		switch {
		case c.State == operation.Running:
			return operation.Running, ""
		case c.State == operation.Pending:
			pending++
		case state.Unsettled(c):
			missed = append(missed, c)
		}
	}
	failed := op.Find(state.Stops)
	harmed := op.Find(func(c *state.NodeChange) bool { return len(c.Harmed) > 0 })
	switch {
	case failed != nil && pending > 0 && !op.Cancelling:
		return operation.Failed, fmt.Sprintf("%s: %s. Stopped with %d more to go; "+
			"`attrctl op retry %[4]s` or `attrctl op skip %[4]s` carries on", failed.Node, failed.Error, pending, op.ID)
	case failed != nil:
		return operation.Failed, failed.Node + ": " + failed.Error
	case op.Cancelling && pending+len(missed) > 0:
		return operation.Cancelled, "cancelled"
	case pending > 0:
		return operation.Running, ""
	case len(missed) > 0 && op.Intent.Action == fleet.Drain && !slices.ContainsFunc(missed, skipped):
		return operation.Cancelled, missed[0].Node + ": " + missed[0].Error
	case len(missed) > 0 && len(op.Changes) == 1:
		return operation.Failed, missed[0].Node + ": " + missed[0].Error
	case len(missed) > 0 && op.Regrouping != nil && !op.IsMove():
		// attrctl keeps to the definitions by itself, and a retry is refused once it has.
		return operation.Failed, fmt.Sprintf("%d of %d nodes were skipped; `attrctl subcluster list` shows what is still short. %s: %s",
			len(missed), len(op.Changes), missed[0].Node, missed[0].Error)
	case len(missed) > 0:
		return operation.Failed, fmt.Sprintf("%d of %d nodes were skipped; `attrctl op retry %s` tries them again. %s: %s",
			len(missed), len(op.Changes), op.ID, missed[0].Node, missed[0].Error)
	case harmed != nil:
		return operation.Failed, fmt.Sprintf("no node is left to change, but tasks were harmed; "+
			"`attrctl op show %s` lists them all. %s: %s", op.ID, harmed.Node, operation.NameHarmed(harmed.Harmed))
	}
	return operation.Succeeded, ""
}

func skipped(c *state.NodeChange) bool { return c.State == operation.Skipped }

// Conclude ends op if nothing of it is left to run, and reports whether it did. One
// that has ended already gets its verdict afresh.
func Conclude(tx *state.Tx, op *state.Operation) bool {
	verdict, message := Verdict(op)
	if verdict == operation.Succeeded && !op.Cancelling {
		if set, err := subcluster.QuotasSet(tx.View, op); err != nil {
			verdict, message = operation.Failed, err.Error()
		} else if !set {
			return false
		}
	}
	if verdict == operation.Running {
		return false
	}
	if subcluster.FollowsUp(tx.View, op) {
		message += ". attrctl will pick another node if there is one, and evict only if both this request and the sub-cluster allow it"
	}
	for _, c := range op.Changes {
		if c.State == operation.Pending {
			left := *c
			left.Detail, left.Hint = "", ""
			if op.Cancelling {
				left.State = operation.Cancelled
			}
			if op.IntentOf(c).Action == fleet.Drain && c.Inverse != nil {
				left.Notes = []string{state.StaysCordonedNote(c.Node)}
			}
			tx.SaveChange(op.ID, left)
		}
	}
	rec := op.OperationRecord
	rec.State, rec.Message, rec.Finished = verdict, message, time.Now()
	tx.SaveOperation(rec)
	return true
}
