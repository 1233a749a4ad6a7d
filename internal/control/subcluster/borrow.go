package subcluster

import (
	"slices"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// Maintenance may have a sub-cluster be one node larger. Placement does the rest: it
// picks a free node, and gives one back once no member is left to maintain.

// CanBorrow reports whether a node is on its way to a sub-cluster, or a free one would be if op wanted one more.
func (s *Snapshot) CanBorrow(op *state.Operation, name string) bool {
	c := s.all[name]
	if c.Defined() == nil || c.Group.Named || c.Group.All || c.Halted != "" {
		return false
	}
	return slices.ContainsFunc(s.members[name], func(n *fleet.Node) bool { return n.Moving }) || s.hasNodeFor(op, c)
}

// hasNodeFor reports whether a free node could join c for op, within any token's limit.
func (s *Snapshot) hasNodeFor(op *state.Operation, c *state.Subcluster) bool {
	if s.limitOnBorrowing(op, c).reached() {
		return false
	}
	return slices.ContainsFunc(s.members[""], func(n *fleet.Node) bool {
		return c.Group.Obstacle(n) == "" && !slices.Contains(c.Skipped, n.Name)
	})
}

// limitOnBorrowing returns nil if there is none. Automation is held to its own, even in a sub-cluster that an admin has defined.
func (s *Snapshot) limitOnBorrowing(op *state.Operation, c *state.Subcluster) *limit {
	if op.Author.Kind == auth.Automation && !c.ByAutomation {
		return s.limitOf(op.Author, c.Name)
	}
	return s.limitOn(c)
}

// borrow raises g, which is c's group, to the size that maintenance has asked for. It
// returns why, or "". It never takes a node from another sub-cluster, or leaves c short.
func (s *Snapshot) borrow(c *state.Subcluster, g *fleet.Group) (why string) {
	isLeft := func(change *state.NodeChange) bool {
		n := s.view.Node(change.Node)
		return !change.State.Ended() && n != nil && n.Spec.Membership.Subcluster == c.Name
	}
	if g.Named || g.All || c.Deleting {
		return ""
	}
	for _, op := range s.unfinished {
		b := op.BorrowingOf(c.Name)
		if b == nil || op.Find(isLeft) == nil {
			continue
		}
		size, has := min(b.Size, c.Group.Max+1), len(s.members[c.Name])
		if size > g.Want && (has >= size || s.hasNodeFor(op, c)) {
			g.FreeOnly = has >= g.Want
			g.Min, g.Want, g.Max = size, size, max(g.Max, size)
			s.borrowers[c.Name] = op
			why = "it borrows a node while " + op.ID + " maintains its members"
		}
	}
	return why
}
