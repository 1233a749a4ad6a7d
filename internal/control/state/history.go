package state

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/operation"
)

const (
	// The history holds this many finished operations of each effect, or fewer if their
	// nodes come to more than keptChanges.
	keptOperations = 1000
	keptChanges    = 30_000
	// archiveAfter is how many writes of its changes make an operation worth archiving.
	archiveAfter = 10
)

// A Draft is an operation that has yet to be enqueued, with all that is stored in
// the same commit. Until then it is its maker's to change.
type Draft struct {
	Operation
	// Subclusters are the definitions that it asks to hold.
	Subclusters []*Subcluster
	// CallsOff are the earlier moves that it makes pointless.
	CallsOff []CallOff
}

// A CallOff names a node's change in another operation, and says why it is cancelled.
type CallOff struct{ Operation, Node, Why string }

// Add gives a draft a change of a node. A nil intent means the operation's.
func (d *Draft) Add(node string, in *fleet.Intent) *NodeChange {
	c := &NodeChange{Node: node, State: operation.Pending, Intent: in}
	d.Changes = append(d.Changes, c)
	return c
}

func sortChanges(changes []*NodeChange) {
	slices.SortStableFunc(changes, func(a, b *NodeChange) int { return cmp.Compare(a.Node, b.Node) })
}

// Enqueue starts an operation, behind all that there are.
func (tx *Tx) Enqueue(d *Draft) *Operation {
	for _, c := range d.Subclusters {
		tx.define(*c)
	}
	for _, off := range d.CallsOff {
		tx.callOff(off)
	}
	rec := d.OperationRecord
	for rec.ID == "" || tx.operations[rec.ID] != nil {
		rec.ID = "op-" + strings.ToLower(rand.Text()[:8])
	}
	rec.State, rec.Created, rec.Queued = operation.Running, time.Now(), time.Now()
	sortChanges(d.Changes)
	replace(tx, tx.operations, rec.ID, &Operation{Changes: d.Changes, changed: make(chan struct{})})
	tx.SaveOperationLast(rec)
	for _, c := range d.Changes {
		tx.SaveChange(rec.ID, *c)
	}
	return tx.operations[rec.ID]
}

func (tx *Tx) callOff(off CallOff) {
	op := tx.operations[off.Operation]
	switch {
	case op == nil || op.Change(off.Node).State.Ended(): // since the draft was planned
	case tx.Holder(op.ID, off.Node) != nil:
		tx.Withdraw(off.Node)
	default:
		tx.SaveChange(op.ID, op.Change(off.Node).GiveUp(operation.Cancelled, off.Why))
	}
}

// editOperation returns the new version of an operation, for this transaction to change.
func (tx *Tx) editOperation(id string) *Operation {
	if old := tx.operations[id]; !tx.copied[id] {
		op := *old
		op.Changes, op.changed = slices.Clone(old.Changes), make(chan struct{})
		replace(tx, tx.operations, id, &op)
		tx.copied[id] = true
		tx.AfterCommit(func() { close(old.changed) })
	}
	return tx.operations[id]
}

// SaveOperation replaces an operation's record.
func (tx *Tx) SaveOperation(rec OperationRecord) {
	op := tx.editOperation(rec.ID)
	if rec.State != op.State {
		tx.Log("operation", "id", rec.ID, "state", rec.State, "summary", rec.Summary, "by", rec.By, "message", rec.Message)
		tx.Emit(Event{Type: "operation", Operation: rec.ID, State: rec.State, Message: cmp.Or(rec.Message, rec.Summary)})
	}
	op.OperationRecord, op.Revision = rec, tx.nextRevision()
	put(tx, kindOperation, rec.ID, rec)
	// A grant's control comes from its operation, so its poll has to look again.
	for _, c := range op.Changes {
		if tx.Holder(rec.ID, c.Node) != nil {
			tx.noteNode(c.Node, func(*Node) {})
		}
	}
}

// SaveOperationLast is SaveOperation, and puts the operation at the back of the queue.
func (tx *Tx) SaveOperationLast(rec OperationRecord) {
	rec.Order = tx.nextRevision()
	assign(tx, &tx.history, append(tx.historyWithout(rec.ID), rec.ID))
	tx.SaveOperation(rec)
}

func (tx *Tx) historyWithout(id string) []string {
	return slices.DeleteFunc(slices.Clone(tx.history), func(other string) bool { return other == id })
}

// SaveChange replaces an operation's change of one node.
func (tx *Tx) SaveChange(id string, c NodeChange) {
	op := tx.operations[id]
	old := op.Change(c.Node)
	if c.State != old.State || len(c.Harmed) > len(old.Harmed) {
		tx.Emit(Event{Type: "node", Operation: id, Node: c.Node, State: c.State, Message: c.Error})
	}
	if op.IsMove() && c.InEffect() && !old.InEffect() {
		tx.followMove(op, &c)
	}
	tx.noteChange(id, c)
	tx.operations[id].unarchived++
	put(tx, kindChange, id+"/"+c.Node, c)
}

// noteChange is SaveChange without the store.
func (tx *Tx) noteChange(id string, c NodeChange) {
	op := tx.editOperation(id)
	op.Revision = tx.nextRevision()
	c.Revision = op.Revision
	i, _ := op.search(c.Node)
	op.Changes[i] = &c
}

// Explain says what a change is waiting for, and which command would help. That is not stored.
func (tx *Tx) Explain(id string, c *NodeChange, detail, hint string) {
	if c.Detail != detail || c.Hint != hint {
		next := *c
		next.Detail, next.Hint = detail, hint
		tx.noteChange(id, next)
	}
}

// An effect is what a finished operation came to. Each has its own room in the history,
// so that a script which repeats a request cannot push out the record of real changes.
type effect int

const (
	changedSomething effect = iota
	failedToChange
	nothingToChange
)

func (op *Operation) effect() effect {
	touched := func(c *NodeChange) bool {
		drained := c.Plan != nil && c.Plan.Evicts() || c.Attempts > 0 && op.IntentOf(c).Action == fleet.Drain && !c.InEffect()
		return c.Outcome == change.Applied || c.Outcome == change.Failed || len(c.Harmed) > 0 || drained
	}
	switch redefined := op.Regrouping != nil && !op.IsMove() && len(op.Regrouping.Before) > 0; {
	case redefined || op.Find(touched) != nil:
		return changedSomething
	case op.State != operation.Succeeded:
		return failedToChange
	}
	return nothingToChange
}

// TrimHistory forgets the operations that finished first while the history is too
// long, and archives one operation at most, so as not to keep the lock for long.
func (tx *Tx) TrimHistory() {
	ended := slices.DeleteFunc(tx.History(), func(op *Operation) bool { return !op.State.Ended() })
	slices.SortStableFunc(ended, func(a, b *Operation) int { return a.Finished.Compare(b.Finished) })
	effects, operations, changes := make([]effect, len(ended)), map[effect]int{}, map[effect]int{}
	for i, op := range ended {
		effects[i] = op.effect()
		operations[effects[i]]++
		changes[effects[i]] += len(op.Changes)
	}
	for i, op := range ended {
		e := effects[i]
		tooLong := operations[e] > keptOperations || changes[e] > keptChanges
		if tooLong && op.Find(func(c *NodeChange) bool { return tx.Holder(op.ID, c.Node) != nil }) == nil {
			tx.prune(op)
			operations[e]--
			changes[e] -= len(op.Changes)
		} else if min(op.unarchived, len(op.Changes)) >= archiveAfter {
			tx.archive(op)
			break
		}
	}
}

func (tx *Tx) prune(op *Operation) {
	replace(tx, tx.operations, op.ID, nil)
	assign(tx, &tx.history, tx.historyWithout(op.ID))
	tx.remove(kindOperation, op.ID)
	tx.remove(kindArchive, op.ID)
	tx.removeChanges(op)
}

// archive folds an operation's changes into one record. A new leader reads ZooKeeper
// one record at a time, and nearly all would otherwise be those of finished operations.
func (tx *Tx) archive(op *Operation) {
	tx.editOperation(op.ID).unarchived = 0
	put(tx, kindArchive, op.ID, op.Changes)
	tx.removeChanges(op)
}

func (tx *Tx) removeChanges(op *Operation) {
	for _, c := range op.Changes {
		tx.remove(kindChange, op.ID+"/"+c.Node)
	}
}
