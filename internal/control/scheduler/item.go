package scheduler

import (
	"cmp"
	"slices"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/restart"
)

// An item is a node change with all that belongs to it, as the round found them.
type item struct {
	op     *state.Operation
	change *state.NodeChange
	node   *state.Node // nil if it has been forgotten
	note   *note
}

func (r *round) item(op *state.Operation, c *state.NodeChange) item {
	notes := r.scheduler.notes
	if notes[op.ID] == nil {
		notes[op.ID] = map[string]*note{}
	}
	if notes[op.ID][c.Node] == nil {
		notes[op.ID][c.Node] = &note{}
	}
	return item{op, c, r.tx.Node(c.Node), notes[op.ID][c.Node]}
}

// itemOf returns the item behind a grant that stands.
func (r *round) itemOf(n *state.Node) item { return r.item(r.tx.ChangeOf(n)) }

func (it item) intent() fleet.Intent   { return it.op.IntentOf(it.change) }
func (it item) policy() restart.Policy { return it.op.PolicyOf(it.change) }
func (it item) pending() bool          { return it.change.State == operation.Pending }

// estimate brings the server's estimate of the plan up to date. A refusal counts as
// a plan with nothing to wait for: the node will be quick to say so.
func (it item) estimate() {
	n, policy := it.node, it.policy()
	if n.Agent != nil && (it.note.version != n.Version || it.note.policy != policy) {
		it.note.estimate, _ = it.intent().Target(n.Spec).Estimate(*n.Agent, policy)
		it.note.version, it.note.policy = n.Version, policy
	}
}

// evicts reports whether the node is expected to be drained. A plan that evicts does so with all of its tasks.
func (it item) evicts() bool {
	tasks := it.note.estimate.Tasks
	return len(tasks) > 0 && tasks[0].Action == restart.Evict
}

// quick reports whether the node should get through without waiting for any task.
func (it item) quick() bool {
	switch {
	case it.note.wrongEstimate:
		return false
	case it.evicts():
		return it.note.policy.EvictAfter == 0
	}
	return !slices.ContainsFunc(it.note.estimate.Tasks, func(t restart.Affected) bool { return t.Action == restart.Wait })
}

// noOp reports whether the change asks only for what holds already. Such a node
// proves nothing as a canary, and risks nothing by not waiting for one.
func (it item) noOp() bool {
	in := it.intent()
	return it.note.estimate.Method == restart.None && !in.AcceptFiles && in.Action == ""
}

// queue estimates each plan, and orders the items: held nodes, quick ones, and then
// the rest; within those by operation, and then by how many tasks they affect.
func queue(items []item) []item {
	var held, quick, slow []item
	for _, it := range items {
		it.estimate()
		switch {
		case !it.pending():
			held = append(held, it)
		case it.quick():
			quick = append(quick, it)
		default:
			slow = append(slow, it)
		}
	}
	for _, rank := range [][]item{held, quick, slow} {
		slices.SortStableFunc(rank, func(a, b item) int {
			return cmp.Or(cmp.Compare(a.op.Order, b.op.Order), cmp.Compare(len(a.note.estimate.Tasks), len(b.note.estimate.Tasks)))
		})
	}
	return slices.Concat(held, quick, slow)
}
