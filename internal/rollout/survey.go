package rollout

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/fleet"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// failureMemory is how long placement avoids a node that has failed a change.
const failureMemory = 10 * time.Minute

// A sighting is what surveys remember of a node.
type sighting struct {
	// facts hold what is costly to work out, as of the node's epoch.
	facts fleet.Node
	epoch int64
	// The node has been in facts.Subcluster since settled, and its agent out of
	// sight since lost.
	settled, lost time.Time
}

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

func (s *survey) sight(n *node) fleet.Node {
	seen := &n.sighting
	if seen.settled.IsZero() || seen.facts.Subcluster != n.Spec.Membership.Subcluster {
		seen.settled = s.now
	}
	if seen.epoch != n.epoch {
		seen.facts, seen.epoch = n.facts(s.SubclusterKey), n.epoch
	}
	f := seen.facts
	if (len(n.polls) > 0 || s.now.Before(n.nextPoll)) && n.status != nil && (n.status.Agent != nil || n.granted()) {
		seen.lost = time.Time{}
		// A change that is under way only delays the next one.
		f.Ready = n.granted() || n.status.Problem == "" && len(n.status.Drift) == 0 && (n.Grant == nil || !n.Grant.Deactivated)
	} else {
		if seen.lost.IsZero() {
			seen.lost = s.now
		}
		f.Absent = max(s.now.Sub(seen.lost), 1)
	}
	f.Ready = f.Ready && !s.restoring(n)
	f.Tenure, f.Failed = s.now.Sub(seen.settled), s.now.Sub(n.Failed) < failureMemory
	if m, moving := s.layer(n); moving {
		f.Subcluster, f.Moving, f.Label = m.Subcluster, true, ""
	}
	return f
}

func (n *node) facts(key string) fleet.Node {
	m := n.Spec.Membership
	f := fleet.Node{Name: n.Name, Attributes: n.selectable, Subcluster: m.Subcluster, Cordoned: n.Cordon != nil}
	if len(m.Attributes) > 0 {
		f.Attributes = fleet.Selectable(n.Spec.Uncovered(n.Attributes), n.Facts)
	}
	if values := n.Attributes.Values(key); m.Subcluster == "" && len(values) > 0 {
		f.Label = values[0]
	}
	role := n.Spec.Role
	if m.Role != nil {
		role = m.OwnRole
	}
	if role != nil && role.Name != "*" {
		f.Role = role.Name
	}
	if a := n.agent; a != nil {
		own := n.ownLoad()
		var held resources.List // Load.Used would merge these, which is slow
		for _, t := range own.Tasks {
			held = append(held, t.Resources...)
		}
		for _, x := range own.Executors {
			held = append(held, x.Resources...)
		}
		f.Tasks, f.Capacity, f.Used = len(a.Live()), fleet.AmountOf(a.Resources), fleet.AmountOf(held)
		f.Foreign = f.Tasks - len(own.Tasks)
		f.Volume = slices.ContainsFunc(a.Total, func(r resources.Resource) bool { return r.Volume != "" })
		f.Reserved = !static(m.Role) && !slices.ContainsFunc(a.Resources, func(r resources.Resource) bool { return r.Name == "cpus" && r.Role() == "*" })
	}
	return f
}

// ownLoad leaves out foreign tasks, and the executors of frameworks that have
// only such tasks on n.
func (n *node) ownLoad() (own restart.Load) {
	ours := map[string]bool{}
	for _, t := range n.agent.Live() {
		if foreign(n, t) == "" {
			own.Tasks, ours[t.Framework.ID] = append(own.Tasks, t), true
		}
	}
	for _, x := range n.agent.Executors {
		if x.Idle || ours[x.Framework.ID] {
			own.Executors = append(own.Executors, x)
		}
	}
	return own
}

func static(r *restart.Role) bool { return r != nil && r.Static }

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

// place marks the members that are behind their definitions, and places.
func (s *survey) place(all map[string]*subcluster, groups []fleet.Group, asked bool) fleet.Placement {
	for name, c := range all {
		for _, f := range s.members[name] {
			m, _ := s.layer(s.nodes[f.Name])
			f.Stale = !m.Gives(c.layer)
		}
	}
	return fleet.Place(groups, s.fleet, asked)
}

// addMove gives op the part that makes a move. The tasks on a node belong to the
// sub-cluster that it is leaving, so it is that one's policy that applies.
func (s *survey) addMove(op *operation, all map[string]*subcluster, m fleet.Move, unadopt bool) *part {
	n := s.nodes[m.Node]
	t := fleet.Transfer{Key: s.SubclusterKey, Via: s.headed[m.Node], Unadopt: unadopt}
	owner := all[m.From]
	if to := all[m.To]; to != nil {
		if t.To = to.layer; owner == nil {
			owner = to
		}
	}
	if n.agent != nil {
		t.Static = n.agent.Resources
	}
	edit, restored := n.Spec.Transfer(t)
	in := &intent{Edit: edit}
	if len(restored) > 0 {
		in.Resources = restored.Flag(false)
	}
	op.add(m.Node, in)
	p := op.parts[len(op.parts)-1]
	p.Terms, p.Move, p.Premise = owner.terms, describeMove(m), s.premiseOf(all, m)
	if m.Spare && n.sighting.facts.Foreign > 0 && p.Terms.Tasks == restart.Evict {
		p.Terms.Tasks, p.Terms.EvictAfter = restart.Wait, ""
	}
	return p
}

func describeMove(m fleet.Move) string {
	switch {
	case m.From == m.To:
		return "stays in " + m.To + ": " + m.Reason
	case m.From == "":
		return "joins " + m.To + ": " + m.Reason
	case m.To == "":
		return "leaves " + m.From + ": " + m.Reason
	}
	return "moves from " + m.From + " to " + m.To + ": " + m.Reason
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

// vanished reports whether c is deleted, and nothing of it is left but its record.
func (s *survey) vanished(c *subcluster) bool {
	return c == nil || c.Deleting && len(s.members[c.Name])+len(s.leaving[c.Name]) == 0
}
