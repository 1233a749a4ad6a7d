package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/operation"
)

// A node under maintenance is cleared like any other. Just before its hook it has itself
// cordoned, and only its own call for reactivation, once all has gone well, lifts that.

// A hookPermit is on a grant whose node has been let run its hook.
type hookPermit struct {
	Since time.Time `json:"since,omitzero"`
	// ReturnLimit is how long the host may be away.
	ReturnLimit time.Duration `json:"return_limit,omitempty"`
}

// A Borrowing has a sub-cluster grow to Size while an operation maintains its members.
type Borrowing struct {
	Subcluster string    `json:"subcluster"`
	Size       int       `json:"size"`
	Since      time.Time `json:"since"`
}

// BorrowingOf returns nil if op has borrowed no node for a sub-cluster.
func (op *Operation) BorrowingOf(subcluster string) *Borrowing {
	if i := slices.IndexFunc(op.Borrowings, func(b Borrowing) bool { return b.Subcluster == subcluster }); i >= 0 {
		return &op.Borrowings[i]
	}
	return nil
}

// RunsHook reports whether g stands, and its node has been let run its hook. It cannot be called off then.
func (g *Grant) RunsHook() bool { return g.Stands() && !g.hook.Since.IsZero() }

// ReturnLimit returns how long the host may take to come back from its hook.
func (g *Grant) ReturnLimit() time.Duration { return g.hook.ReturnLimit }

// Rebooting reports whether n is offline in or after its hook, and still has time to return.
func (n *Node) Rebooting() bool {
	if !n.Grant.RunsHook() || n.Online() {
		return false
	}
	// A new server has not seen the node go.
	away := slices.MaxFunc([]time.Time{n.Grant.hook.Since, n.LastSeen, n.expectedBy}, time.Time.Compare)
	return time.Since(away) <= n.Grant.hook.ReturnLimit
}

// CheckHook refuses a hook that n is known not to have. A status that
// is only a problem does not tell, and the node then judges for itself.
func (n *Node) CheckHook(name string) error {
	st := n.Status
	if name == "" || st == nil || slices.Contains(st.Hooks, name) || st.Problem != "" && len(st.Hooks) == 0 {
		return nil
	}
	return change.NoSuchHook(name, st.Hooks)
}

// CheckScope holds automation to the nodes of its sub-clusters and roles, and to the cordons that it has
// put on. It may lift one of those from a node that it has given back. action is empty for a hook.
func (n *Node) CheckScope(by auth.Identity, action fleet.Action) error {
	switch lifts := action == fleet.Uncordon && n.Cordon != nil; {
	case by.Kind != auth.Automation:
	case lifts && n.Cordon.By != by.String():
		return by.MayNot("lift the cordon that %s has put on %s", n.Cordon.By, n.Name)
	case !n.Enrolled() || !lifts && !by.Owns(cmp.Or(n.Spec.Membership.Subcluster, n.Profile.Label, n.Profile.Role)):
		return by.MayNot("cordon, drain or maintain %s, which has neither a sub-cluster nor a role of its own", n.Name)
	}
	return nil
}

// PermitHook cordons a node for its hook. One that others had taken out of service is to stay so.
func (tx *Tx) PermitHook(name string) {
	n := tx.nodes[name]
	op, c := tx.ChangeOf(n)
	policy, _ := op.OptionsOf(c).Policy() // checked before it was stored
	permit := hookPermit{time.Now(), min(policy.Limit(), change.ReturnLimit)}
	tx.saveGrant(name, func(g *Grant) { g.hook = permit })
	tx.cordonForHook(op, name, n.Grant.deactivated)
}

// cordonForHook leaves a cordon that is there as it is.
func (tx *Tx) cordonForHook(op *Operation, name string, liftAfterwards bool) {
	if tx.nodes[name].Cordon != nil {
		return
	}
	cordon := &Cordon{Reason: cmp.Or(op.Request.Reason, op.Summary), By: op.By, Since: time.Now()}
	if liftAfterwards {
		cordon.Operation = op.ID
	}
	tx.saveNode(name, func(n *Node) { n.Cordon, n.Revision = cordon, tx.nextRevision() })
}

// LiftsCordon reports whether n's cordon is that of its own maintenance, which has not been given up.
func (v *View) LiftsCordon(n *Node) bool {
	if !n.Grant.RunsHook() || n.Cordon == nil || n.Cordon.Operation != n.Grant.operation {
		return false
	}
	_, c := v.ChangeOf(n)
	return c.State == operation.Running
}

// RecordReactivate is RecordCall for a reactivation, which ends a node's maintenance.
func (tx *Tx) RecordReactivate(name string) {
	if tx.LiftsCordon(tx.nodes[name]) {
		tx.saveNode(name, func(n *Node) { n.Cordon, n.Revision = nil, tx.nextRevision() })
	}
	tx.RecordCall(name)
}

// FailReturn fails the change of a node that has stayed away for too long. It keeps its place in the budget.
func (tx *Tx) FailReturn(name string) {
	n := tx.nodes[name]
	op, c := tx.ChangeOf(n)
	tx.cordonForHook(op, name, true)
	why := fmt.Sprintf("the host has been away for %s since its hook began; it stays cordoned, even if it returns", n.Grant.ReturnLimit())
	tx.SaveChange(op.ID, c.GiveUp(operation.Failed, why))
}

// checkedHook returns the result of a grant with a hook, held to what the server knows. A nodeagent
// that is older than hooks reports success for what it takes to be an empty target.
func (g *Grant) checkedHook(r change.Result) change.Result {
	if r.Hook != nil {
		r.Hook = &change.HookRun{Name: g.intent.Hook, Operation: g.operation, Done: r.Hook.Done, Output: change.HookOutput(r.Hook.Output)}
	}
	if r.Outcome.OK() && (r.Hook == nil || !r.Hook.Done || g.hook.Since.IsZero()) {
		r.Outcome, r.Error, r.Change = change.Refused, "its nodeagent is too old to run hooks, and has run none; upgrade it", nil
	}
	return r
}

// finishMaintenance is finishChange for a change that has come as far as its hook.
func (tx *Tx) finishMaintenance(op *Operation, c *NodeChange, result change.Result) {
	if c.State != operation.Running {
		// It has been given up. A retry returns the node to service, and does not repeat a hook that is done.
		late := *c
		late.Hook = result.Hook
		tx.SaveChange(op.ID, late)
		return
	}
	if !result.Outcome.OK() {
		tx.cordonForHook(op, c.Node, true)
	}
	ended := c.WithResult(result)
	if ended.After = tx.nodes[c.Node].Attributes.Map(); tx.nodes[c.Node].Cordon != nil {
		ended.Notes = append(ended.Notes, StaysCordonedNote(c.Node))
	}
	tx.SaveChange(op.ID, ended)
}
