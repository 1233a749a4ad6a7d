package subcluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

// launchTime is how long a task may wait before that is a sign that it has no place. It
// might be about to start on a node that attrctl does not manage.
const launchTime = 5 * time.Second

// releaseForFreePool ends the cool-down of an idle member whose role keeps out work that names no
// sub-cluster, and that no free node has room for. It frees one node at a time, since that may do for all.
func (s *Snapshot) releaseForFreePool(groups []fleet.Group, sizings map[string]state.Sizing) {
	var cooling []*fleet.Group
	for i := range groups {
		if g := &groups[i]; g.CanSpare != nil && !g.Held && s.borrowers[g.Name] == nil {
			cooling = append(cooling, g)
		}
	}
	if len(cooling) == 0 {
		return
	}
	slices.SortFunc(cooling, func(a, b *fleet.Group) int { return cmp.Compare(a.Name, b.Name) })
	s.sortDemand()
	for _, d := range s.unnamed {
		if d.Ignored != "" || s.now.Sub(d.Since) < launchTime {
			continue
		}
		q := s.queueOf(d, nil)
		if g, n := s.idleMemberFor(d, q, cooling); n != nil && !s.fitsFreePool(d, q) {
			why := q.What + ", and no free node has room"
			g.Release(n.Name, why)
			g.Want = min(g.Want, len(s.counted(s.all[g.Name]))-1)
			sizing := sizings[g.Name]
			sizing.Wanted, sizing.Decision = g.Want, why
			sizings[g.Name] = sizing
			return
		}
	}
}

// idleMemberFor returns a spare member of some groups that only its role keeps d's tasks off, or nil.
func (s *Snapshot) idleMemberFor(d framework.Demand, q fleet.Queue, groups []*fleet.Group) (*fleet.Group, *fleet.Node) {
	for _, g := range groups {
		if whyBarred(d, s.all[g.Name]) == "" {
			continue
		}
		spare := func(n *fleet.Node) bool {
			return n.Idle() && new(s.unasked(*n)).Movable() && fitsWhenFree(d, q, n) && g.CanSpare(n)
		}
		if n := g.Cheapest(s.members[g.Name], spare); n != nil {
			return g, n
		}
	}
	return nil, nil
}

// fitsFreePool counts the nodes that are on their way there.
func (s *Snapshot) fitsFreePool(d framework.Demand, q fleet.Queue) bool {
	return slices.ContainsFunc(s.members[""], func(n *fleet.Node) bool { return fitsWhenFree(d, q, n) })
}

func fitsWhenFree(d framework.Demand, q fleet.Queue, n *fleet.Node) bool {
	return (n.Role == "" || cluster.Within(d.Role, n.Role)) && q.FitsOn(n)
}
