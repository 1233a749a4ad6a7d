package subcluster

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// Maintenance may have a sub-cluster be one node larger. Placement does the rest: it
// picks a free node, and gives one back once no member is left to maintain.

// CanBorrow reports whether a node is on its way to a sub-cluster, or a free one would be if it wanted one more.
func CanBorrow(v *state.View, name string) bool {
	s := &Snapshot{view: v, now: time.Now(), headed: destinations(v)}
	c := v.Subcluster(name)
	if c.Defined() == nil || c.Group.Named || c.Group.All || c.Halted != "" {
		return false
	}
	for n := range v.Nodes() {
		if n.Spec.Membership.Subcluster != "" {
			continue
		}
		if p := s.profile(n); p.Subcluster == name || lends(c, &p) {
			return true
		}
	}
	return false
}

// lends reports whether n is free, and could join c.
func lends(c *state.Subcluster, n *fleet.Node) bool {
	return n.Subcluster == "" && c.Group.Obstacle(n) == "" && !slices.Contains(c.Skipped, n.Name)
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
	for _, op := range s.view.Unfinished() {
		b := op.BorrowingOf(c.Name)
		if b == nil || op.Find(isLeft) == nil {
			continue
		}
		size := min(b.Size, c.Group.Max+1)
		available := len(s.members[c.Name]) >= size || slices.ContainsFunc(s.members[""], func(n *fleet.Node) bool { return lends(c, n) })
		if available && size > g.Want {
			g.Min, g.Want, g.Max = size, size, max(g.Max, size)
			why = "it borrows a node while " + op.ID + " maintains its members"
		}
	}
	return why
}
