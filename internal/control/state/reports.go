package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/operation"
)

// pollGap is the time that a node may take between one poll and the next.
const pollGap = 5 * time.Second

// BeginPoll notes that a node has a poll open, which is its heartbeat.
func (tx *Tx) BeginPoll(name string) {
	if n := tx.nodes[name]; !n.Online() {
		tx.notify = true
		tx.showProgress(n)
	}
	tx.noteNode(name, func(n *Node) {
		n.polls++
		n.expectedBy = time.Time{}
	})
}

// EndPoll ends what BeginPoll began. A node that has hung up is offline from then on.
func (tx *Tx) EndPoll(name string, hungUp bool) {
	tx.noteNode(name, func(n *Node) {
		n.polls--
		n.LastSeen, n.nextPollBy = time.Now(), time.Now()
		if !hungUp {
			n.nextPollBy = n.LastSeen.Add(pollGap)
		}
	})
}

// ReportStatus takes a status whose agent is known to be the node's own.
func (tx *Tx) ReportStatus(name string, status *change.Status) {
	old := tx.nodes[name]
	tx.notify = tx.notify || old.Status == nil
	tx.noteNode(name, func(n *Node) {
		n.Status, n.placeUnstored = status, false
		if a := status.Agent; a != nil && a.AgentID != "" {
			n.Agent, n.taskRanges = tx.state.index.compact(*a)
			n.Status = new(*status)
			n.Status.Agent, n.AgentID, n.Attributes = n.Agent, a.AgentID, a.Attributes
			if n.Hostname == "" || n.Readmission.AwaitsAgent() {
				n.Hostname = cmp.Or(a.Hostname, n.Name)
			}
			if n.Approved(a.AgentID) {
				n.Approval = ""
			}
			n.locate(tx.AgentOf(n))
		}
		n.derive(old, tx.key)
	})
	n := tx.nodes[name]
	moved := n.AgentID != old.AgentID || n.Hostname != old.Hostname || n.IP != old.IP || n.Port != old.Port || old.placeUnstored
	if moved || n.Approval != old.Approval || !n.Attributes.Equal(old.Attributes) {
		tx.putNode(name)
	}
	if n.AgentID != old.AgentID {
		tx.EndWait(n.SecretHash)
		tx.absorb(name)
	}
}

// ReportFacts takes a node's facts, and what is wrong with them.
func (tx *Tx) ReportFacts(name string, facts map[string]string, problem string) {
	if problem != tx.nodes[name].FactsProblem {
		tx.noteNode(name, func(n *Node) { n.FactsProblem = problem })
	}
	if !maps.Equal(facts, tx.nodes[name].Facts) {
		tx.saveNode(name, func(n *Node) { n.Facts = facts })
	}
}

// ReportProgress takes a node's progress under the grant that it holds.
func (tx *Tx) ReportProgress(name string, progress change.Progress) {
	tx.noteNode(name, func(n *Node) {
		if progress.Step != n.Progress.Step {
			n.StepSince = time.Now()
		}
		n.Progress, n.GrantSeen = progress, true
	})
	n := tx.nodes[name]
	op, c := tx.ChangeOf(n)
	if progress.Verdict != nil && c.State == operation.Running && n.Grant.state != GrantRequeued {
		// The operation need not wait for Mesos. The grant stays until it does.
		tx.SaveChange(op.ID, c.WithResult(*progress.Verdict))
		return
	}
	tx.showProgress(n)
}

// showProgress puts a node's latest word on the change that it is making, if there is one.
func (tx *Tx) showProgress(n *Node) {
	if !n.Grant.Stands() {
		return
	}
	op, c := tx.ChangeOf(n)
	if c.State != operation.Running {
		return
	}
	next := *c
	next.Step, next.Plan, next.Detail, next.Hint = n.Progress.Step, n.Progress.Change, n.Progress.Detail, ""
	switch policy, amend := op.PolicyOf(c).Tasks, "attrctl op amend "+op.ID+" --tasks "; {
	case next.Step != change.StepWait:
	case policy == change.Evict:
		next.Hint = "attrctl op skip " + op.ID + " " + n.Name
	case policy == change.Move:
		// What cannot be moved often has nowhere to go, so an eviction would be an outage.
		next.Hint = "attrctl op cancel " + op.ID + "  # unless you can remove the cause; or kill the tasks: " + amend + "evict"
	case policy == change.Keep || n.Grant.target.Empties():
		next.Hint = amend + "move  # or evict"
	default:
		next.Hint = amend + "keep  # or move, or evict"
	}
	tx.noteChange(op.ID, next)
}

// AskPreview adds a request for a plan to a node's work, until done is called.
func (s *State) AskPreview(name string, p *Preview) (done func()) {
	edit := func(with ...*Preview) {
		_ = s.Write(func(tx *Tx) { // it stores nothing, and so cannot fail
			if old := tx.nodes[name]; old != nil {
				others := slices.DeleteFunc(slices.Clone(old.Previews), func(q *Preview) bool { return q == p })
				tx.noteNode(name, func(n *Node) { n.Previews = slices.Concat(others, with) })
			}
		})
	}
	edit(p)
	return func() { edit() }
}
