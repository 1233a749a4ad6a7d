package rollout

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/fleet"
)

// A survey is the fleet at one moment, with each node where it is headed.
type survey struct {
	*Engine
	now     time.Time
	fleet   []fleet.Node
	headed  map[string]fleet.Membership
	members map[string][]*fleet.Node // by sub-cluster
	// leaving are the nodes that are still in a sub-cluster, but headed elsewhere.
	leaving map[string][]*fleet.Node
	typical map[string]fleet.Amount // by selector
}

// headed returns where unfinished operations are taking nodes.
func (e *Engine) headed() map[string]fleet.Membership {
	headed := map[string]fleet.Membership{}
	for _, op := range e.history {
		if op.Regrouping == nil || op.State.Ended() {
			continue
		}
		for _, p := range op.parts {
			if !p.State.Ended() {
				headed[p.Node] = *p.Intent.Edit.Membership
			}
		}
	}
	return headed
}

func (e *Engine) survey() *survey {
	s := &survey{
		Engine: e, now: time.Now(), fleet: make([]fleet.Node, 0, len(e.nodes)), headed: e.headed(),
		members: map[string][]*fleet.Node{}, leaving: map[string][]*fleet.Node{}, typical: map[string]fleet.Amount{},
	}
	for _, n := range e.nodes {
		s.fleet = append(s.fleet, s.sight(n))
		f := &s.fleet[len(s.fleet)-1]
		s.members[f.Subcluster] = append(s.members[f.Subcluster], f)
		if at := n.Spec.Membership.Subcluster; at != f.Subcluster {
			s.leaving[at] = append(s.leaving[at], f)
		}
	}
	return s
}

// layer returns the membership that n has, or is about to have.
func (s *survey) layer(n *node) (m fleet.Membership, moving bool) {
	if m, moving = s.headed[n.Name]; !moving {
		m = n.Spec.Membership
	}
	return m, moving
}

// load sums up the members that count.
func (s *survey) load(c *subcluster) (l fleet.Load) {
	for _, f := range s.members[c.Name] {
		if c.group.Counts(f) {
			l.Add(f)
		}
	}
	return l
}

// size returns c's group as it should be now. It advances scaler.
func (s *survey) size(c *subcluster, scaler *fleet.Scaler) (g fleet.Group, why string) {
	g = c.group
	if g.Passed = c.Passed; !g.Elastic() {
		return g, ""
	}
	l := s.load(c)
	typical := l.Typical()
	if typical == (fleet.Amount{}) && scaler.Waiting(s.now) {
		typical = s.typicalOf(c)
	}
	g.Want, why = scaler.Size(g, l, typical, s.now)
	g.Needs = scaler.Needs()
	return g, why
}

// peek is size with no effect on c.
func (s *survey) peek(c *subcluster) (fleet.Group, string) { return s.size(c, new(c.scaler)) }

// typicalOf returns the mean capacity of the nodes that c may have.
func (s *survey) typicalOf(c *subcluster) fleet.Amount {
	typical, known := s.typical[c.Definition.From]
	if !known {
		var l fleet.Load
		for i := range s.fleet {
			if f := &s.fleet[i]; f.Absent == 0 && c.group.From.Matches(f.Attributes) {
				l.Add(f)
			}
		}
		typical = l.Typical()
		s.typical[c.Definition.From] = typical
	}
	return typical
}

// memberNames returns the nodes that are in a sub-cluster or headed there, sorted.
func (s *survey) memberNames(name string) []string {
	var names []string
	for _, f := range s.members[name] {
		names = append(names, f.Name)
	}
	slices.Sort(names)
	return names
}

// held counts the nodes that are in a sub-cluster or headed there, and those that are leaving it.
func (s *survey) held(name string) int { return len(s.members[name]) + len(s.leaving[name]) }

// vanished reports whether c is deleted, and nothing of it is left but its record.
func (s *survey) vanished(c *subcluster) bool {
	return c == nil || c.Deleting && s.held(c.Name) == 0
}
