package ops

import (
	"cmp"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/operation"
)

// keptActions is how many actions an operation remembers.
const keptActions = 100

// An action is one of pause, resume, cancel, amend, retry, skip and release, as it is applied.
type action struct {
	state.Action
	tx *state.Tx
	// op is the operation as it was found, and rec its record as it is to be.
	op  *state.Operation
	rec state.OperationRecord
	// regroup is set if op moves nodes among sub-clusters, and the action may set moves going again.
	regroup *subcluster.Snapshot
}

func newAction(by auth.Identity, name string, args api.ActionArgs) *action {
	return &action{Action: state.Action{Time: time.Now(), By: by.String(), Name: name, Nodes: args.Nodes, Options: operation.Options(args.Options)}}
}

// Act applies an action to an operation.
func (s *Service) Act(by auth.Identity, id, name string, args api.ActionArgs) (api.Operation, error) {
	a := newAction(by, name, args)
	var acted *state.Operation
	err := s.state.Plan(func(v *state.View) error {
		if op := v.Operation(id); op != nil && op.Regrouping != nil && (name == "retry" || name == "skip") {
			a.regroup = subcluster.NewSnapshot(v)
		}
		return s.state.Update(func(tx *state.Tx) (err error) {
			if a.op, err = findOwn(tx.View, by, id); err != nil {
				return err
			}
			a.tx, a.rec = tx, a.op.OperationRecord
			if err := cmp.Or(a.checkRight(by), a.checkArgs(by)); err != nil {
				return err
			}
			if err := a.apply(); err != nil {
				return err
			}
			a.save()
			acted = tx.Operation(id)
			return nil
		})
	})
	if err != nil {
		return api.Operation{}, err
	}
	return query.DescribeOperation(acted, 0), nil
}

func (a *action) checkRight(by auth.Identity) error {
	// Nodes that have dropped out of an operation no longer count toward automation's limit.
	if !by.MayAct(a.Name) || by.Kind == auth.Automation && a.Name == "skip" && a.op.State.Ended() {
		return by.MayNot("%s %s; ask for the change again", a.Name, a.op.ID)
	}
	return nil
}

func (a *action) checkArgs(by auth.Identity) error {
	if err := by.CheckOptions(a.Options, takesOutOfService(a.op)); err != nil {
		return err
	}
	// An argument that went unheeded could make an action do more than was meant.
	if len(a.Nodes) > 0 && !slices.Contains([]string{"retry", "skip", "release"}, a.Name) {
		return fault.Invalid.Errorf("%s is for the whole operation and takes no nodes; skip leaves nodes out", a.Name)
	}
	if amends := a.Options != (operation.Options{Reason: a.Reason}); amends != (a.Name == "amend") {
		return fault.Invalid.Errorf("amend, and only amend, needs one of tasks, deadline, evict_after, max_unavailable and evict_together")
	}
	for _, node := range a.Nodes {
		if a.op.Change(node) == nil {
			return fault.NotFound.Errorf("%s does not touch node %q", a.op.ID, node)
		}
	}
	return nil
}

func (a *action) apply() error {
	switch a.Name {
	case "retry":
		return a.retry()
	case "skip":
		return a.skip()
	case "release":
		return a.release()
	}
	// A failed operation may be amended ahead of a retry.
	if a.op.State.Ended() && (a.Name != "amend" || a.op.State != operation.Failed) {
		return fault.Conflict.Errorf("%s has ended (%s)", a.op.ID, a.op.State)
	}
	switch a.Name {
	case "pause":
		a.rec.State = operation.Paused
	case "resume":
		a.rec.State = operation.Running
	case "cancel":
		a.rec.State, a.rec.Cancelling = operation.Running, true
	case "amend":
		if a.Tasks == change.Keep && a.op.Intent.Action == fleet.Drain {
			return fault.Invalid.Errorf("a drain cannot keep tasks; use wait, move or evict, or cancel it")
		}
		if a.Tasks == change.Keep && a.op.Intent.Hook != "" {
			return fault.Invalid.Wrap(errKeepsUnderHook)
		}
		a.rec.Request.Options = a.rec.Request.Amend(a.Options)
		return checkOptions(&state.Operation{OperationRecord: a.rec, Changes: a.op.Changes})
	default:
		return fault.NotFound.Errorf("there is no action %q", a.Name)
	}
	return nil
}

// save stores the record, with the action on it. An operation that has been reopened goes to the back of the queue.
func (a *action) save() {
	kept := a.rec.Actions[max(0, len(a.rec.Actions)+1-keptActions):]
	a.rec.Actions = append(slices.Clone(kept), a.Action)
	if a.op.State.Ended() && !a.rec.State.Ended() {
		a.tx.SaveOperationLast(a.rec)
	} else {
		a.tx.SaveOperation(a.rec)
	}
	a.tx.Log("action on operation", "id", a.rec.ID, "action", a.Name, "by", a.By, "nodes", a.Nodes)
	a.tx.Emit(state.Event{Type: "operation", Operation: a.rec.ID, State: a.rec.State, Message: a.Name + " by " + a.By})
}

// chosen returns the changes of the named nodes, or if none is named, all that are usual for the action.
func (a *action) chosen(usual func(*state.NodeChange) bool) (changes []*state.NodeChange) {
	if len(a.Nodes) == 0 {
		return slices.DeleteFunc(slices.Clone(a.op.Changes), func(c *state.NodeChange) bool { return !usual(c) })
	}
	for _, node := range slices.Compact(slices.Sorted(slices.Values(a.Nodes))) {
		changes = append(changes, a.op.Change(node))
	}
	return changes
}

// retry has nodes try again. One that harmed tasks and has the change is not restarted a second time.
func (a *action) retry() error {
	chosen := a.chosen(state.Unsettled)
	if len(chosen) == 0 {
		return fault.Conflict.Errorf("no node of %s has failed or been skipped and is still to be changed", a.op.ID)
	}
	for _, c := range chosen {
		next := *c
		switch {
		case !c.State.Ended() || c.State == operation.Succeeded:
			return fault.Conflict.Errorf("%s is %s; only a node that failed or was skipped can be retried", c.Node, c.State)
		case c.InEffect():
			next.Acknowledged = true
		default:
			next = c.Reset(operation.Pending)
			next.Waited, next.Waived = 0, false
		}
		a.tx.SaveChange(a.op.ID, next)
	}
	return a.reopen()
}

// skip lets the operation go on without some of its nodes, and succeed if it has harmed no task.
func (a *action) skip() error {
	chosen := a.chosen(state.Unsettled)
	if len(chosen) == 0 {
		return fault.Conflict.Errorf("no node of %s has failed; name the nodes to skip", a.op.ID)
	}
	for _, c := range chosen {
		next := *c
		next.Waived = true
		switch {
		case c.State == operation.Succeeded:
			return fault.Conflict.Errorf("%s has been changed already", c.Node)
		case c.InEffect():
			next.Acknowledged = true
		case c.State != operation.Running:
			next.State, next.Error = operation.Skipped, cmp.Or(c.Error, "skipped by an operator")
			next.Detail, next.Hint = "", ""
		case a.tx.Holder(a.op.ID, c.Node) != nil:
			a.tx.Withdraw(c.Node)
		}
		a.tx.SaveChange(a.op.ID, next)
	}
	return a.reopen()
}

// reopen has the operation go on after a retry or a skip.
func (a *action) reopen() error {
	if a.op.Cancelling {
		return fault.Conflict.Errorf("%s was cancelled; submit the change again", a.op.ID)
	}
	if a.regroup != nil {
		var restarted []*state.NodeChange
		for i, c := range a.tx.Operation(a.op.ID).Changes {
			if c.State == operation.Pending && (a.op.State.Ended() || a.op.Changes[i].State.Ended()) {
				restarted = append(restarted, c)
			}
		}
		if err := a.regroup.CheckRetry(a.op, restarted); err != nil {
			return err
		}
	}
	if a.op.State.Ended() {
		a.rec.State, a.rec.Message, a.rec.Finished = operation.Running, "", time.Time{}
	}
	a.rec.Queued = time.Now()
	return nil
}

// release takes back the grants of the named nodes, or of those that are offline.
func (a *action) release() error {
	chosen := a.chosen(func(c *state.NodeChange) bool {
		n := a.tx.Holder(a.op.ID, c.Node)
		return n != nil && !n.Online() && !n.Rebooting()
	})
	if len(chosen) == 0 {
		return fault.Conflict.Errorf("no offline node holds a grant of %s; name the node to release", a.op.ID)
	}
	for _, c := range chosen {
		if a.tx.Holder(a.op.ID, c.Node) == nil {
			return fault.Conflict.Errorf("%s holds no grant of %s", c.Node, a.op.ID)
		}
		a.tx.Release(c.Node, "its grant was released by "+a.By)
	}
	return nil
}

// SetFreeze stops or allows new grants. Changes under way run to their end.
func (s *Service) SetFreeze(by auth.Identity, f api.Freeze) (api.Freeze, error) {
	freeze, message := state.Freeze{}, "lifted by "+by.String()
	if f.Frozen {
		freeze = state.Freeze{Frozen: true, Reason: f.Reason, By: by.String(), Since: time.Now()}
		message = freeze.String()
	}
	return api.Freeze(freeze), s.state.Write(func(tx *state.Tx) {
		tx.SetFreeze(freeze)
		tx.Log("freeze", "frozen", f.Frozen, "by", by.String(), "reason", f.Reason)
		tx.Emit(state.Event{Type: "freeze", Message: message})
	})
}
