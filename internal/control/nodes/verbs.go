package nodes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// holdWait bounds the time that a drain waits for the nodes next in line to stop taking offers.
const holdWait = 5 * time.Second

// Call puts a node's verb to the master. Only Observe fills in the view.
func (s *Service) Call(ctx context.Context, name string, verb api.Verb, c api.Call) (view change.MasterView, err error) {
	n, err := s.state.Node(name)
	if err != nil {
		return view, err
	}
	if verb == api.Drain {
		s.awaitHolds(ctx, n)
	}
	defer n.LockMasterCalls()()
	// A grant for a new ID covers an agent that the node has yet to report.
	var unverified error
	if verb != api.Observe {
		unverified = s.verifyAgent(ctx, name, c.AgentID)
	}
	var cordoned bool
	var refusal error
	err = s.update(name, func(tx *state.Tx, n *state.Node) (err error) {
		if cordoned, err = authorize(tx, n, verb, c); err == nil && unverified == nil {
			refusal = s.recordCall(tx, n, verb, c)
		}
		return cmp.Or(err, unverified)
	})
	if err := cmp.Or(err, refusal); err != nil {
		return view, err
	}

	// A node that dies must not free the lock while its call may yet land.
	ctx = context.WithoutCancel(ctx)
	switch verb {
	case api.Observe:
		view, err = s.master.Observe(ctx, c.AgentID, c.Maintenance)
		view.Cordoned, view.Advice = cordoned, inTurn(n, c.GrantID, s.advise(n, c.GrantID))
		if c.Frameworks && err == nil {
			view.Frameworks, err = s.master.Frameworks(ctx, c.AgentID)
		}
	case api.Deactivate:
		err = s.master.Deactivate(ctx, c.AgentID)
	case api.CordonForHook: // the agent is deactivated already, and upkeep keeps it so
	case api.Drain:
		err = s.master.Drain(ctx, c.AgentID)
	case api.Reserve:
		err = s.master.Reserve(ctx, c.AgentID, c.Move)
	case api.Reactivate:
		if !cordoned {
			err = s.master.Reactivate(ctx, c.AgentID)
		}
	default:
		return view, fault.NotFound.Errorf("there is no verb %q", verb)
	}
	if err != nil && !errors.Is(err, change.ErrDenied) {
		return view, fault.MasterUnavailable.Errorf("Mesos master: %w", err)
	}
	return view, fault.MasterDenied.Wrap(err)
}

// inTurn returns advice with no signal for a task of a job whose turn n has not had under its grant.
// The scheduler is about to hold such a node, which must not decommission the task before then.
func inTurn(n *state.Node, grantID string, advice change.Advice) change.Advice {
	if !n.Grant.Stands() || n.Grant.ID() != grantID {
		return advice
	}
	for i, a := range advice.Tasks {
		hasTurn := func(t change.Task) bool { return t.Key() == a.TaskKey && n.Grant.HasTurnAt(t.Job()) }
		if n.Agent == nil || !slices.ContainsFunc(n.Agent.Tasks, hasTurn) {
			advice.Tasks[i].Signal = ""
		}
	}
	return advice
}

// authorize checks that a call is under n's grant, and about its own agent. It
// reports whether the agent is to stay deactivated.
func authorize(tx *state.Tx, n *state.Node, verb api.Verb, c api.Call) (cordoned bool, err error) {
	g := n.Grant
	granted := g.Stands() && g.ID() == c.GrantID
	if verb != api.Observe && !granted {
		return false, fault.NoGrant.Errorf("%s holds no grant %q", n.Name, c.GrantID)
	}
	ofGrant := g != nil && (c.AgentID == g.AgentID() || g.Target().NewID && tx.NodeOfAgent(c.AgentID) == "")
	if c.AgentID == "" || c.AgentID != n.AgentID && !ofGrant {
		return false, fault.Conflict.Errorf("%q is not known as the agent of %s", c.AgentID, n.Name)
	}
	if !granted {
		return n.Cordon != nil, nil
	}
	tx.MarkGrantSeen(n.Name)
	return n.StaysCordoned() && !tx.LiftsCordon(n), nil
}

// recordCall writes to n's grant ahead of a call that changes the master. What it
// writes is to be stored even if it refuses the call.
func (s *Service) recordCall(tx *state.Tx, n *state.Node, verb api.Verb, c api.Call) (refusal error) {
	switch {
	case verb == api.Observe:
	case verb == api.Deactivate:
		tx.RecordDeactivate(n.Name, c.AgentID)
	case verb == api.Drain && !n.Grant.Drained():
		return s.recordDrain(tx, n)
	case verb == api.CordonForHook:
		return s.scheduler.BeginHook(tx, n)
	case verb == api.Reactivate:
		tx.RecordReactivate(n.Name)
	default:
		tx.RecordCall(n.Name)
	}
	return nil
}

func (s *Service) recordDrain(tx *state.Tx, n *state.Node) (refusal error) {
	switch control := controlOf(tx.View, n); {
	case control.Policy.Tasks != change.Evict:
		// The node is behind on its work, and will catch up.
		return fault.Conflict.Errorf("operation %s does not evict", n.Grant.Operation())
	case control.Cancel || control.Hold:
		return fault.Conflict.Errorf("operation %s has not given %s its turn", n.Grant.Operation(), n.Name)
	}
	return s.scheduler.BeginDrain(tx, n)
}

// awaitHolds delays n's drain until the nodes that are held behind it have been
// deactivated, or else its tasks could land on them after all.
func (s *Service) awaitHolds(ctx context.Context, n *state.Node) {
	if !n.Grant.Stands() || n.Grant.Drained() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, holdWait)
	defer cancel()
	s.state.Await(ctx, func(v *state.View) <-chan struct{} {
		op, _ := v.ChangeOf(n)
		notYetHeld := func(c *state.NodeChange) bool {
			if c.State != operation.Running || c.Node == n.Name {
				return false
			}
			other := v.Holder(op.ID, c.Node)
			return other != nil && !other.Grant.HadTurn() && other.Online() && other.Progress.Step != change.StepHold
		}
		if op == nil || op.Find(notYetHeld) == nil {
			return nil
		}
		return op.Changed()
	})
}
