package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/operation"
)

// A GrantState is where a grant stands.
type GrantState string

// The states of a grant. The first four count against the budget, and end with the node's result.
const (
	GrantHeld      GrantState = "held"      // the node may deactivate its agent, and then waits for its turn
	GrantActive    GrantState = "active"    // the node may make the change
	GrantRequeued  GrantState = "requeued"  // called off, to be tried again later
	GrantWithdrawn GrantState = "withdrawn" // called off for good
	GrantReleased  GrantState = "released"  // taken back without the node's word, and kept for a late result
	GrantClosed    GrantState = "closed"    // released and answered, and kept until the agent is reactivated
	NoGrant        GrantState = ""
)

// grantTransitions lists the states that [Tx.moveGrant] allows after each.
var grantTransitions = map[GrantState][]GrantState{
	GrantHeld:      {GrantActive, GrantRequeued, GrantWithdrawn, GrantReleased},
	GrantActive:    {GrantHeld, GrantRequeued, GrantWithdrawn, GrantReleased},
	GrantRequeued:  {GrantWithdrawn, GrantReleased},
	GrantWithdrawn: {GrantWithdrawn, GrantReleased},
}

// A Grant is one node's permission to make one change. It does not expire, and it
// changes only by the transitions below.
type Grant struct {
	state     GrantState
	id        string
	operation string
	agentID   string
	intent    fleet.Intent
	target    change.Target
	since     time.Time
	jobs      []EvictedJob
	// hadTurn is false if the grant is held, or was when it was called off.
	hadTurn bool
	// What has been asked of the master, so that attrctl can finish the job after a release.
	deactivated, drained bool
	hook                 hookPermit
}

// State returns NoGrant for nil.
func (g *Grant) State() GrantState {
	if g == nil {
		return NoGrant
	}
	return g.state
}

// Stands reports whether g counts against the budget, and lets its node call the master.
func (g *Grant) Stands() bool { return g.AwaitsResult() && g.state != GrantReleased }

// AwaitsResult reports whether the node has yet to say how g ended.
func (g *Grant) AwaitsResult() bool { return g != nil && g.state != GrantClosed }

// NeedsReactivation reports whether it has fallen to attrctl to reactivate the agent.
func (g *Grant) NeedsReactivation() bool { return g != nil && !g.Stands() && g.deactivated }

// CalledOff reports whether the node has been told to give the change up.
func (g *Grant) CalledOff() bool { return g.state != GrantHeld && g.state != GrantActive }

// ID names this attempt. A node never runs one twice.
func (g *Grant) ID() string { return g.id }

// Operation returns the ID of the operation that g belongs to.
func (g *Grant) Operation() string { return g.operation }

// AgentID returns the agent that g is for.
func (g *Grant) AgentID() string { return g.agentID }

// Intent returns what the operation wants of the node.
func (g *Grant) Intent() fleet.Intent { return g.intent }

// Target returns what the node has to do.
func (g *Grant) Target() change.Target { return g.target }

// Since returns when g was given, or got its turn.
func (g *Grant) Since() time.Time { return g.since }

// Jobs returns those whose turn the node has: it is expected to evict or move their tasks.
func (g *Grant) Jobs() []EvictedJob { return g.jobs }

// HasTurnAt reports whether job is among the Jobs.
func (g *Grant) HasTurnAt(job change.Job) bool {
	return slices.ContainsFunc(g.jobs, func(e EvictedJob) bool { return e.Job == job })
}

// Moves reports whether frameworks may be taking the node's tasks away.
func (g *Grant) Moves() bool { return len(g.jobs) > 0 && g.jobs[0].Moved }

// HadTurn reports whether the node has been let past the hold.
func (g *Grant) HadTurn() bool { return g.hadTurn }

// Drained reports whether the master has been asked to drain the agent.
func (g *Grant) Drained() bool { return g.drained }

// closed returns what is left of g once no result is to come, which may be nothing.
func (g *Grant) closed() *Grant {
	if !g.NeedsReactivation() {
		return nil
	}
	rest := *g
	rest.state, rest.id = GrantClosed, ""
	return &rest
}

// A grantRecord is the stored form, which spells the state in flags and an empty ID.
type grantRecord struct {
	ID          string        `json:"id"`
	Operation   string        `json:"operation"`
	AgentID     string        `json:"agent_id"`
	Intent      fleet.Intent  `json:"intent"`
	Target      change.Target `json:"target"`
	Since       time.Time     `json:"since"`
	Jobs        []EvictedJob  `json:"jobs,omitempty"`
	Hold        bool          `json:"hold,omitempty"`
	Withdrawn   bool          `json:"withdrawn,omitempty"`
	Requeue     bool          `json:"requeue,omitempty"`
	Deactivated bool          `json:"deactivated,omitempty"`
	Drained     bool          `json:"drained,omitempty"`
	Hook        hookPermit    `json:"hook,omitzero"`
	Released    bool          `json:"released,omitempty"`
}

// MarshalJSON writes the stored form.
func (g *Grant) MarshalJSON() ([]byte, error) {
	return json.Marshal(grantRecord{
		ID: g.id, Operation: g.operation, AgentID: g.agentID, Intent: g.intent, Target: g.target,
		Since: g.since, Jobs: g.jobs, Hold: !g.hadTurn, Deactivated: g.deactivated, Drained: g.drained, Hook: g.hook,
		Withdrawn: g.state == GrantWithdrawn || g.state == GrantRequeued,
		Requeue:   g.state == GrantRequeued,
		Released:  !g.Stands(),
	})
}

// UnmarshalJSON reads the stored form.
func (g *Grant) UnmarshalJSON(data []byte) error {
	var r grantRecord
	err := json.Unmarshal(data, &r)
	*g = Grant{
		id: r.ID, operation: r.Operation, agentID: r.AgentID, intent: r.Intent, target: r.Target,
		since: r.Since, jobs: r.Jobs, hadTurn: !r.Hold, deactivated: r.Deactivated, drained: r.Drained, hook: r.Hook,
	}
	switch {
	case r.Released && r.ID == "":
		g.state = GrantClosed
	case r.Released:
		g.state = GrantReleased
	case r.Requeue:
		g.state = GrantRequeued
	case r.Withdrawn:
		g.state = GrantWithdrawn
	case r.Hold:
		g.state = GrantHeld
	default:
		g.state = GrantActive
	}
	return err
}

// The rest of this file is every way in which a grant begins, changes and ends. One that its
// state does not allow fails the whole transaction.

// Grant starts an operation's change of a node. The grant is held until Activate.
func (tx *Tx) Grant(op *Operation, name string) {
	n, c := tx.nodes[name], op.Change(name)
	if obstacle, why := n.Obstacle(BlocksGrant &^ Offline); obstacle != 0 {
		tx.err = cmp.Or(tx.err, fault.Conflict.Errorf("%s cannot take a grant: %s", name, why))
		return
	}
	in := op.IntentOf(c)
	started := c.Reset(operation.Running)
	started.Attempts++
	if in.Action != fleet.Drain { // which has cordoned the node already
		started.Inverse = in.Inverse(n.Spec, n.Cordon != nil, n.WholeAgent())
	}
	tx.SaveChange(op.ID, started)
	target := in.Target(n.Spec)
	if target.Hook != "" {
		target.Operation = op.ID
	}
	tx.saveNode(name, func(n *Node) {
		n.Grant = &Grant{
			state: GrantHeld, id: fmt.Sprintf("%s.%d", op.ID, started.Attempts), operation: op.ID,
			agentID: n.AgentID, intent: in, target: target, since: time.Now(),
		}
		n.Progress, n.GrantSeen = change.Progress{}, false
	})
}

// CordonToDrain is the first half of a drain, which needs no grant. A node that has been forgotten since may be unmanaged.
func (tx *Tx) CordonToDrain(op *Operation, name string) {
	if n, c := tx.Node(name), *op.Change(name); c.Inverse == nil {
		c.Inverse = op.IntentOf(&c).Inverse(n.Spec, n.Cordon != nil, n.WholeAgent())
		tx.SaveChange(op.ID, c)
	}
	tx.Cordon(op, name)
}

// StaysCordonedNote is for a node whose drain has ended before it was clear.
func StaysCordonedNote(name string) string {
	return "the node stays cordoned; `attrctl uncordon " + name + "` returns it to service"
}

// Activate gives a held node its turn. jobs are those that it is expected to evict.
func (tx *Tx) Activate(name string, jobs []EvictedJob) {
	if tx.moveGrant(name, GrantActive) {
		tx.saveGrant(name, func(g *Grant) { g.hadTurn, g.jobs, g.since = true, jobs, time.Now() })
	}
}

// Hold has a node that was about to drain, or to move tasks, out of turn wait for its turn.
func (tx *Tx) Hold(name string) {
	if tx.moveGrant(name, GrantHeld) {
		tx.noteNode(name, func(n *Node) { n.Evicted = tx.evictedAfter(n, false) })
		tx.saveGrant(name, func(g *Grant) { g.hadTurn, g.jobs = false, nil })
	}
}

// Requeue calls a node's change off, to be tried again later.
func (tx *Tx) Requeue(name string) { tx.moveGrant(name, GrantRequeued) }

// Withdraw calls a node's change off for good.
func (tx *Tx) Withdraw(name string) { tx.moveGrant(name, GrantWithdrawn) }

// Release takes a grant out of the budget without the node's word, and skips the
// node. The node may then only recover locally, and reactivation falls to attrctl.
func (tx *Tx) Release(name, why string) {
	if !tx.moveGrant(name, GrantReleased) {
		return
	}
	tx.saveNode(name, func(n *Node) { n.Evicted = tx.evictedAfter(n, true) })
	if op, c := tx.ChangeOf(tx.nodes[name]); c.State == operation.Running {
		skipped := *c
		skipped.State, skipped.Error, skipped.Finished = operation.Skipped, why, time.Now()
		skipped.Step, skipped.Detail, skipped.Hint = "", "", ""
		tx.SaveChange(op.ID, skipped)
	}
}

// GiveUp skips a node that has not had its turn by its deadline. Placement then avoids it for a while.
func (tx *Tx) GiveUp(op *Operation, name, why string) {
	if tx.Holder(op.ID, name) != nil {
		tx.Withdraw(name)
	}
	tx.saveNode(name, func(n *Node) { n.Failed = time.Now() })
	c := op.Change(name).GiveUp(operation.Skipped, why)
	if op.IntentOf(&c).Action == fleet.Drain {
		c.Notes = []string{StaysCordonedNote(name)}
	}
	tx.SaveChange(op.ID, c)
}

func (tx *Tx) moveGrant(name string, to GrantState) (allowed bool) {
	if from := tx.nodes[name].Grant.State(); !slices.Contains(grantTransitions[from], to) {
		tx.err = cmp.Or(tx.err, fault.Conflict.Errorf("the grant of %s cannot go from %q to %q", name, from, to))
		return false
	}
	tx.saveGrant(name, func(g *Grant) { g.state = to })
	return true
}

func (tx *Tx) saveGrant(name string, edit func(*Grant)) {
	tx.noteNode(name, func(n *Node) {
		n.Grant = new(*n.Grant)
		edit(n.Grant)
	})
	tx.putNode(name)
}

// MarkGrantSeen notes that a node has acted under the grant that it holds.
func (tx *Tx) MarkGrantSeen(name string) {
	if !tx.nodes[name].GrantSeen {
		tx.noteNode(name, func(n *Node) { n.GrantSeen = true })
	}
}

// RecordCall writes a grant as it is, ahead of a call that changes the master. A
// leader that has been deposed cannot write, and so does not make the call.
func (tx *Tx) RecordCall(name string) { tx.putNode(name) }

// RecordDeactivate is RecordCall for the deactivation of an agent.
func (tx *Tx) RecordDeactivate(name, agentID string) {
	tx.saveGrant(name, func(g *Grant) {
		// A new ID is deactivated even where the old one was someone else's doing.
		g.deactivated = g.deactivated || agentID == g.agentID || g.agentID == ""
		g.agentID = agentID
	})
}

// RecordDrain is RecordCall for a drain that evicts these jobs.
func (tx *Tx) RecordDrain(name string, jobs []EvictedJob) {
	tx.saveGrant(name, func(g *Grant) { g.drained, g.jobs = true, jobs })
}

// RecordReactivated notes that attrctl has done its duty after a release.
func (tx *Tx) RecordReactivated(name string) {
	tx.saveGrant(name, func(g *Grant) { g.deactivated = false })
	if tx.nodes[name].Grant.state == GrantClosed {
		tx.saveNode(name, func(n *Node) { n.Grant = nil })
	}
}

// Finish ends a grant with the node's result. A spec advances here and nowhere else.
func (tx *Tx) Finish(name string, result change.Result) {
	old := tx.nodes[name]
	g := old.Grant
	if g.intent.Hook != "" {
		result = g.checkedHook(result)
	} else {
		result.Hook = nil
	}
	tx.saveNode(name, func(n *Node) {
		n.Grant = g.closed()
		if g.Stands() {
			n.Evicted = tx.evictedAfter(old, result.Outcome.OK())
		}
		if result.Outcome.OK() {
			n.advance(g.intent, result)
			n.Revision = tx.nextRevision()
		}
		if len(result.Harmed) > 0 || !result.Outcome.OK() && result.Outcome != change.Cancelled {
			n.Failed = time.Now()
		}
	})
	if op, c := tx.ChangeOf(old); c != nil && result.Hook != nil {
		tx.finishMaintenance(op, c, result)
	} else if c != nil {
		tx.finishChange(op.ID, c, g, result)
	}
}

// advance makes an intent that has been carried out part of n's record.
func (n *Node) advance(in fleet.Intent, result change.Result) {
	n.Inherited = n.Host().InheritedAfter(in.Edit, result.Before)
	n.Spec = n.Spec.After(in.Edit, result.Before).WithDisks(in.Disks)
	n.Failed = time.Time{}
	if c := result.Change; c != nil && c.Resources != nil && (n.Resized != "" || in.Resizes()) {
		n.Resized = c.Resources.New
	}
	if in.Action == fleet.Uncordon {
		n.Cordon = nil
	}
}

func (tx *Tx) finishChange(id string, c *NodeChange, g *Grant, result change.Result) {
	switch {
	case c.State != operation.Running && !result.Outcome.OK() && len(operation.NewHarms(c.Harmed, result)) == 0:
		// It has ended already, and a late result overturns that only by success or harm.
	case g.state == GrantRequeued && result.Outcome == change.Cancelled && len(result.Harmed) == 0:
		pending := c.Reset(operation.Pending)
		if g.hadTurn {
			pending.Waited += time.Since(g.since)
		}
		tx.SaveChange(id, pending)
	default:
		ended := c.WithResult(result)
		ended.After = tx.nodes[c.Node].Attributes.Map()
		if !result.Outcome.OK() && g.intent.Action == fleet.Drain {
			ended.Notes = append(ended.Notes, StaysCordonedNote(c.Node))
		}
		tx.SaveChange(id, ended)
	}
}
