package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/restart"
)

// This file has every way in which a grant begins, changes and ends.

// Grant starts an operation's change of a node. The grant is held until Activate.
func (tx *Tx) Grant(op *Operation, name string) error {
	n, c := tx.nodes[name], op.Change(name)
	if obstacle, why := n.Obstacle(BlocksGrant &^ Offline); obstacle != 0 {
		return fault.Conflict.Errorf("%s cannot take a grant: %s", name, why)
	}
	in := op.IntentOf(c)
	started := c.Reset(operation.Running)
	started.Attempts++
	if started.Attempts == 1 || in.Action != fleet.Drain {
		// A drain's first attempt has cordoned the node already.
		started.Inverse = in.Inverse(n.Spec, n.Cordon != nil, n.Agent)
	}
	tx.SaveChange(op.ID, started)
	tx.saveNode(name, func(n *Node) {
		n.Grant = &Grant{
			state: GrantHeld, id: fmt.Sprintf("%s.%d", op.ID, started.Attempts), operation: op.ID,
			agentID: n.AgentID, intent: in, target: in.Target(n.Spec), since: time.Now(),
		}
		n.Progress, n.GrantSeen = restart.Progress{}, false
	})
	if in.Action == fleet.Drain {
		tx.Cordon(op, name)
	}
	return nil
}

// Activate gives a held node its turn. jobs are those that it is expected to evict.
func (tx *Tx) Activate(name string, jobs []EvictedJob) error {
	return tx.moveGrant(name, GrantActive, func(g *Grant) { g.hadTurn, g.jobs, g.since = true, jobs, time.Now() })
}

// Hold has a node that was about to drain out of turn wait for its turn.
func (tx *Tx) Hold(name string) error {
	return tx.moveGrant(name, GrantHeld, func(g *Grant) { g.hadTurn, g.jobs = false, nil })
}

// Requeue calls a node's change off, to be tried again later.
func (tx *Tx) Requeue(name string) error { return tx.moveGrant(name, GrantRequeued, func(*Grant) {}) }

// Withdraw calls a node's change off for good.
func (tx *Tx) Withdraw(name string) error { return tx.moveGrant(name, GrantWithdrawn, func(*Grant) {}) }

// Release takes a grant out of the budget without the node's word, and skips the
// node. The node may then only recover locally, and reactivation falls to attrctl.
func (tx *Tx) Release(name, why string) error {
	if err := tx.moveGrant(name, GrantReleased, func(*Grant) {}); err != nil {
		return err
	}
	tx.saveNode(name, func(n *Node) { n.Evicted = tx.evictedBy(n.Grant) })
	if op, c := tx.ChangeOf(tx.nodes[name]); c.State == operation.Running {
		skipped := *c
		skipped.State, skipped.Error, skipped.Finished = operation.Skipped, why, time.Now()
		skipped.Step, skipped.Detail, skipped.Hint = "", "", ""
		tx.SaveChange(op.ID, skipped)
	}
	return nil
}

func (tx *Tx) moveGrant(name string, to GrantState, edit func(*Grant)) error {
	if from := tx.nodes[name].Grant.State(); !slices.Contains(grantTransitions[from], to) {
		return fault.Conflict.Errorf("the grant of %s cannot go from %q to %q", name, from, to)
	}
	tx.saveGrant(name, func(g *Grant) {
		g.state = to
		edit(g)
	})
	return nil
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
func (tx *Tx) Finish(name string, result restart.Result) {
	old := tx.nodes[name]
	g := old.Grant
	tx.saveNode(name, func(n *Node) {
		n.Grant = g.closed()
		if g.Stands() {
			n.Evicted = tx.evictedBy(g)
		}
		if result.Outcome.OK() {
			n.advance(g.intent, result)
			n.Revision = tx.nextRevision()
		}
		if len(result.Harmed) > 0 || !result.Outcome.OK() && result.Outcome != restart.Cancelled {
			n.Failed = time.Now()
		}
	})
	if op, c := tx.ChangeOf(old); c != nil {
		tx.finishChange(op.ID, c, g, result)
	}
}

// advance makes an intent that has been carried out part of n's record.
func (n *Node) advance(in fleet.Intent, result restart.Result) {
	n.Inherited = n.Host().InheritedAfter(in.Edit)
	n.Spec = n.Spec.After(in.Edit, result.Before).WithDisks(in.Disks)
	n.Failed = time.Time{}
	if c := result.Change; c != nil && c.Resources != nil && (n.Resized != "" || in.Resizes()) {
		n.Resized = c.Resources.New
	}
	if in.Action == fleet.Uncordon {
		n.Cordon = nil
	}
}

func (tx *Tx) finishChange(id string, c *NodeChange, g *Grant, result restart.Result) {
	switch {
	case c.State != operation.Running && !result.Outcome.OK() && len(operation.NewHarms(c.Harmed, result)) == 0:
		// It has ended already, and a late result overturns that only by success or harm.
	case g.state == GrantRequeued && result.Outcome == restart.Cancelled && len(result.Harmed) == 0:
		pending := c.Reset(operation.Pending)
		if g.hadTurn {
			pending.Waited += time.Since(g.since)
		}
		tx.SaveChange(id, pending)
	default:
		ended := c.WithResult(result)
		ended.After = tx.nodes[c.Node].Attributes.Map()
		if !result.Outcome.OK() && g.intent.Action == fleet.Drain {
			ended.Notes = append(ended.Notes, "the node stays cordoned; `attrctl uncordon "+c.Node+"` returns it to service")
		}
		tx.SaveChange(id, ended)
	}
}

// evictedBy returns the replacements to wait for once g has ended.
func (tx *Tx) evictedBy(g *Grant) (jobs []EvictedJob) {
	if g.drained {
		for _, j := range g.jobs {
			j.Until = time.Now().Add(tx.state.config.ReplacementWait)
			jobs = append(jobs, j)
		}
	}
	return jobs
}
