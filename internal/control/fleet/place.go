package fleet

import (
	"cmp"
	"fmt"
	"slices"
)

// A seat is a node, and where this placement has put it so far.
type seat struct {
	*Node
	at     *team // nil in the free pool
	reason string
	// picked is true once this placement has chosen the node for a team.
	picked bool
	// spare is true if an elastic team has let it go as idle.
	spare bool
}

// A team is a group, and the members that count toward its size.
type team struct {
	Group
	members  []*seat
	capacity Amount
	// absent counts the members that are out of sight, but not yet for long.
	absent int
	// crowd counts the members by their value of Spread.
	crowd map[string]int
	queue *queue
}

type placer struct {
	asked  bool
	seats  []*seat
	teams  []*team // by name
	queues map[queueKey]*queue
	// pool holds the seats that a team might get, cheapest first.
	pool []*seat
	// takers are the teams that have had some of it.
	takers []*team
}

// Place decides which nodes move. The result does not depend on the order of
// groups or nodes. With asked, an operator is waiting for the outcome, so nodes
// that have to move do so even if they are unlikely to manage it.
func Place(groups []Group, nodes []Node, asked bool) Placement {
	p := &placer{asked: asked, queues: map[queueKey]*queue{}}
	p.seat(groups, nodes)
	// A spread decides who leaves, so those teams cannot let a taker choose.
	for _, t := range p.teams {
		if t.Spread != "" {
			p.shrink(t)
		}
	}
	p.grow()
	for _, t := range p.teams {
		p.shrink(t)
	}

	out := Placement{Short: map[string]int{}}
	for _, s := range p.seats {
		switch to := s.at.name(); {
		case to != s.Subcluster:
			out.Moves = append(out.Moves, Move{s.Name, s.Subcluster, to, s.reason, s.spare})
		case s.Stale && s.at != nil && !s.at.Held && p.mayInsist(s):
			out.Moves = append(out.Moves, Move{s.Name, to, to, "the definition has changed", false})
		}
	}
	slices.SortFunc(out.Moves, func(a, b Move) int { return cmp.Compare(a.Node, b.Node) })
	for _, t := range p.teams {
		if lack := t.Want - len(t.members); lack > 0 {
			out.Short[t.Name] = lack
		}
	}
	return out
}

// mayInsist reports whether a node for which no other will do may move now.
// Only an operator disturbs a member that is cordoned or has a volume.
func (p *placer) mayInsist(s *seat) bool {
	return p.asked || s.movable() || s.Subcluster == "" && s.Ready && !s.Failed && !s.Moving
}

// seat puts named nodes in their teams, and frees those that have no place.
func (p *placer) seat(groups []Group, nodes []Node) {
	teams, namedBy := make(map[string]*team, len(groups)), map[string]*team{}
	for _, g := range groups {
		t := &team{Group: g}
		teams[g.Name], p.teams = t, append(p.teams, t)
		for _, name := range g.Nodes {
			namedBy[name] = t
		}
	}
	slices.SortFunc(p.teams, func(a, b *team) int { return cmp.Compare(a.Name, b.Name) })

	seats := make([]seat, len(nodes))
	for i := range nodes {
		s := &seats[i]
		s.Node = &nodes[i]
		t, named := teams[s.Subcluster], namedBy[s.Name]
		if t == nil && s.Subcluster != "" {
			continue
		}
		p.seats = append(p.seats, s)
		switch {
		case named != nil && named != t && !named.Held && p.mayInsist(s) && !slices.Contains(named.Passed, s.Name):
			t, s.reason = named, "it is named"
		case t == nil || t.Held || named == t || !p.mayInsist(s):
		case t.Named:
			t, s.reason = nil, "it is no longer a member"
		case !t.From.Matches(s.Attributes):
			t, s.reason = nil, "it does not match "+t.From.String()
		}
		if s.at, s.picked = t, named != nil; t != nil && t.Counts(s.Node) {
			t.add(s)
		}
	}
}

func (t *team) name() string {
	if t == nil {
		return ""
	}
	return t.Name
}

// spot returns s's value of the attribute that t spreads over.
func (t *team) spot(s *seat) string {
	if t.Spread != "" {
		for _, a := range s.Attributes {
			if a.Name == t.Spread {
				return a.Value.String()
			}
		}
	}
	return ""
}

func (t *team) add(s *seat) {
	if t.capacity = t.capacity.Plus(s.Capacity); s.Absent > 0 {
		t.absent++
	}
	if t.members = append(t.members, s); t.Spread != "" {
		if t.crowd == nil {
			t.crowd = map[string]int{}
		}
		t.crowd[t.spot(s)]++
	}
}

// move takes s to a team, or with nil to the free pool.
func (s *seat) move(to *team, reason string) {
	if from := s.at; from != nil {
		if from.Name == s.Subcluster {
			s.spare = s.idle() && from.Want < len(from.members) && len(from.members) <= from.Max
		}
		from.members = slices.DeleteFunc(from.members, func(m *seat) bool { return m == s })
		if from.capacity = from.capacity.Plus(s.Capacity.times(-1)); s.Absent > 0 && from.Counts(s.Node) {
			from.absent--
		}
		if from.Spread != "" {
			from.crowd[from.spot(s)]--
		}
	}
	if s.at, s.reason = to, reason; to != nil {
		s.picked = true
		to.add(s)
	}
}

// spares reports whether t would give up its member s.
func (p *placer) spares(t *team, s *seat) bool {
	switch {
	case t.Held || t.Named || len(t.members) <= t.Want || !t.Counts(s.Node):
		return false
	case !p.asked && len(t.members)-t.absent <= t.Want:
		// The absent may not return. To a new server, even those long replaced have only just gone.
		return false
	case len(t.members) > t.Max:
		return p.asked || s.movable()
	}
	return s.movable() && s.idle() && s.Tenure >= t.Cooldown && t.capacity.canLose(s.Capacity, t.Needs)
}

func (p *placer) shrink(t *team) {
	for len(t.members) > t.Want {
		s := t.cheapest(func(s *seat) bool { return p.spares(t, s) })
		if s == nil {
			return
		}
		s.move(nil, fmt.Sprintf("%s wants %d", t.Name, t.Want))
	}
}

// cheapest returns the member that t loses least by, of those that may go.
func (t *team) cheapest(may func(*seat) bool) (best *seat) {
	for _, s := range t.members {
		if may(s) && (best == nil || cmp.Or(
			falseFirst(s.Volume, best.Volume),
			falseFirst(!s.Ready || s.Failed, !best.Ready || best.Failed),
			falseFirst(!s.movable(), !best.movable()),
			cmp.Compare(t.crowd[t.spot(best)], t.crowd[t.spot(s)]),
			cmp.Compare(s.Tasks, best.Tasks),
			cmp.Compare(best.Name, s.Name),
		) < 0) {
			best = s
		}
	}
	return best
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
