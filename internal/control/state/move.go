package state

import (
	"slices"

	"github.com/attrctl/attrctl/internal/control/fleet"
)

// A request to move nodes stores no definition. Lists and sizes follow each node in
// the transaction that records its success, as its spec does, so a move that does not
// happen leaves nothing behind. Until then, placement goes by what they are to become.

// IsMove reports whether op is such a request.
func (op *Operation) IsMove() bool { return op.Regrouping != nil && op.Regrouping.Move }

// Destination returns the sub-cluster that a change of membership leads to, or "" for the free pool.
func (c *NodeChange) Destination() string { return c.Intent.Edit.Membership.Subcluster }

// origin returns where a change of membership found its node, or before its turn, expects to.
func (c *NodeChange) origin() string {
	if c.Inverse != nil && c.Inverse.Edit.Membership != nil {
		return c.Inverse.Edit.Membership.Subcluster
	}
	return c.Precondition.From
}

// Follow returns d once some more nodes have joined, or with a negative count, left.
// was is the sub-cluster before any of the request's moves, of which done are in d already.
func (was PreviousState) Follow(d fleet.Definition, nodes []string, count, done int) fleet.Definition {
	members := len(was.Members) + done + count
	switch {
	case d.Nodes != nil && count > 0:
		d.Nodes = slices.Concat(d.Nodes, nodes)
	case d.Nodes != nil:
		sorted := slices.Sorted(slices.Values(nodes))
		d.Nodes = slices.DeleteFunc(slices.Clone(d.Nodes), func(n string) bool {
			_, leaves := slices.BinarySearch(sorted, n)
			return leaves
		})
	case d.Size != nil && count < 0:
		d.Size = new(max(*d.Size+count, 0))
	case was.Definition == nil:
	case d.Size != nil && was.Definition.Size != nil: // a shortfall is filled first
		d.Size = new(*d.Size + min(count, max(members-*was.Definition.Size, 0)))
	case d.Min != nil && was.Definition.Min != nil && count < 0:
		d.Min = new(max(*d.Min+max(count, min(members-*was.Definition.Min, 0)), 0))
	}
	return d.Normalized()
}

// A flow is the nodes that go into one sub-cluster, or with a negative count, out of it.
type flow struct {
	nodes []string
	count int
}

// flows sums up, by sub-cluster, those of a move's changes that are wanted.
func (op *Operation) flows(wanted func(*NodeChange) bool) map[string]flow {
	flows := map[string]flow{}
	add := func(name, node string, by int) {
		flows[name] = flow{append(flows[name].nodes, node), flows[name].count + by}
	}
	for _, c := range op.Changes {
		if wanted(c) && c.origin() != c.Destination() {
			add(c.origin(), c.Node, -1)
			add(c.Destination(), c.Node, +1)
		}
	}
	return flows
}

func inEffect(c *NodeChange) bool { return c.InEffect() }

// Left returns digests of the definitions as op has left them.
func (op *Operation) Left() map[string]string {
	left := map[string]string{}
	var done map[string]flow
	if op.IsMove() {
		done = op.flows(inEffect)
	}
	for name, was := range op.Regrouping.Before {
		left[name] = was.After
		if op.IsMove() && was.Definition != nil {
			left[name] = Digest(was.Follow(*was.Definition, done[name].nodes, done[name].count, 0))
		}
	}
	return left
}

// follows reports whether c, which may be nil, follows the moves of op. A definition that
// has been given since then already says what is wanted.
func (c *Subcluster) follows(op *Operation) bool {
	return c != nil && !c.Deleting && c.Given < op.Order
}

// ExpectedSubclusters is Subclusters, with the rules that each will have once the moves
// under way have happened.
func (v *View) ExpectedSubclusters() map[string]*Subcluster {
	all := v.Subclusters()
	for _, op := range v.Unfinished() {
		if !op.IsMove() {
			continue
		}
		done := op.flows(inEffect)
		for name, f := range op.flows(func(c *NodeChange) bool { return !c.State.Ended() }) {
			if c := all[name]; c.follows(op) {
				d := op.Regrouping.Before[name].Follow(*c.Expected(), f.nodes, f.count, done[name].count)
				next := *c
				next.Rules, next.expected = c.with(d).Rules, &d
				all[name] = &next
			}
		}
	}
	return all
}

// Expected is Defined, once the moves under way have happened.
func (c *Subcluster) Expected() *fleet.Definition {
	if c != nil && c.expected != nil {
		return new(*c.expected)
	}
	return c.Defined()
}

// with returns c with another list or size.
func (c *Subcluster) with(d fleet.Definition) Subcluster {
	rec := c.SubclusterRecord
	rec.Definition = d
	next, _, _ := NewSubcluster(rec) // the rest of the definition has been checked
	return *next
}

// followMove has the definitions follow c, a change of op that is about to be stored as in effect.
func (tx *Tx) followMove(op *Operation, c *NodeChange) {
	from, to := c.origin(), c.Destination()
	done := op.flows(inEffect)
	for name, old := range tx.Subclusters() {
		by := 0
		switch {
		case !old.follows(op):
		case name == to && from != to:
			by = +1
		case name != to && (name == from || slices.Contains(old.Definition.Nodes, c.Node)):
			by = -1 // a list may name a node that never joined
		}
		if by == 0 {
			continue
		}
		old = new(*old)
		old.ByAutomation, old.Author = op.Regrouping.Author.Name != "", op.Regrouping.Author
		tx.storeSubcluster(old.with(op.Regrouping.Before[name].Follow(old.Definition, []string{c.Node}, by, done[name].count)))
	}
}
