package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/internal/cluster"
)

// A candidate is a node, and where this placement has put it so far.
type candidate struct {
	*Node
	at     *groupState // nil in the free pool
	reason string
	// picked is true once this placement has chosen the node for a group.
	picked bool
	// spare is true if an elastic group has let it go as idle.
	spare bool
}

// A groupState is a group, and the members that count toward its size.
type groupState struct {
	Group
	members  []*candidate
	capacity cluster.Size
	// absent counts the members that are out of service, but not yet for long.
	absent int
	// spread counts the members by their value of Spread.
	spread    map[string]int
	shortlist *shortlist
}

type placer struct {
	asked      bool
	candidates []*candidate
	groups     []*groupState // by name
	shortlists map[shortlistKey]*shortlist
	// pool holds the candidates that a group might get, cheapest first.
	pool []*candidate
	// gainers are the groups that have had some of it.
	gainers []*groupState
	// hosts is worked out on first use, for every shortlist's hosting.
	hosts map[string][]*candidate
}

// Place decides which nodes move. The result does not depend on the order of
// groups or nodes. With asked, an operator is waiting for the outcome, so nodes
// that have to move do so even if they are unlikely to manage it.
func Place(groups []Group, nodes []Node, asked bool) Placement {
	p := &placer{asked: asked, shortlists: map[shortlistKey]*shortlist{}}
	p.assign(groups, nodes)
	// A spread decides who leaves, so those groups cannot let a gainer choose.
	for _, g := range p.groups {
		if g.Spread != "" {
			p.shrink(g)
		}
	}
	p.grow()
	for _, g := range p.groups {
		p.shrink(g)
	}
	for _, g := range p.groups {
		if g.All && !g.Named && !g.Held {
			p.takeAll(g)
		}
	}

	out := Placement{Short: map[string]int{}}
	for _, n := range p.candidates {
		switch to := n.at.name(); {
		case to != n.Subcluster:
			out.Moves = append(out.Moves, Move{n.Name, n.Subcluster, to, n.reason, n.spare})
		case n.Stale && n.at != nil && !n.at.Held && p.mayForce(n):
			out.Moves = append(out.Moves, Move{n.Name, to, to, "the definition has changed", false})
		}
	}
	slices.SortFunc(out.Moves, func(a, b Move) int { return cmp.Compare(a.Node, b.Node) })
	for _, g := range p.groups {
		if lack := g.Want - len(g.members); lack > 0 {
			out.Short[g.Name] = lack
		}
	}
	return out
}

// mayForce reports whether a node for which no other will do may move now.
// Only an operator disturbs a member that is cordoned or has a volume.
func (p *placer) mayForce(n *candidate) bool {
	return p.asked || n.Movable() || n.Subcluster == "" && n.Ready && !n.Failed && !n.Moving
}

// assign puts named nodes in their groups, and frees those that have no place.
func (p *placer) assign(groups []Group, nodes []Node) {
	byName, namedBy := make(map[string]*groupState, len(groups)), map[string]*groupState{}
	for _, group := range groups {
		g := &groupState{Group: group}
		byName[g.Name], p.groups = g, append(p.groups, g)
		for _, name := range g.Nodes {
			namedBy[name] = g
		}
	}
	slices.SortFunc(p.groups, func(a, b *groupState) int { return cmp.Compare(a.Name, b.Name) })

	candidates := make([]candidate, len(nodes))
	for i := range nodes {
		n := &candidates[i]
		n.Node = &nodes[i]
		g, named := byName[n.Subcluster], namedBy[n.Name]
		if g == nil && n.Subcluster != "" {
			continue
		}
		p.candidates = append(p.candidates, n)
		switch {
		case named != nil && named != g && !named.Held && p.mayForce(n) && !slices.Contains(named.Skipped, n.Name):
			g, n.reason = named, "it is named"
		case g == nil || g.Held || named == g || !p.mayForce(n):
		case g.Named:
			g, n.reason = nil, "it is no longer a member"
		case !g.From.Matches(n.Attributes):
			g, n.reason = nil, "it does not match "+g.From.String()
		case g.Released[n.Name] != "":
			g, n.reason, n.spare = nil, g.Released[n.Name], true
		}
		if n.at, n.picked = g, named != nil; g != nil && g.Counts(n.Node) {
			g.add(n)
		}
	}
}

// takeAll gives g the matching nodes that no other group has a place for.
func (p *placer) takeAll(g *groupState) {
	for _, n := range p.candidates {
		spokenFor := n.Label != "" && n.Label != g.Name || g.Role != "" && n.Role != "" && n.Role != g.Role
		if n.at == nil && g.From.Matches(n.Attributes) && !spokenFor && !g.cannotLabel(n.Node) && p.mayForce(n) && !slices.Contains(g.Skipped, n.Name) {
			n.move(g, g.Name+" takes all that match")
		}
	}
}

func (g *groupState) name() string {
	if g == nil {
		return ""
	}
	return g.Name
}

// domainOf returns n's value of the attribute that g spreads over.
func (g *groupState) domainOf(n *candidate) string {
	if g.Spread != "" {
		for _, a := range n.Attributes {
			if a.Name == g.Spread {
				return a.Value.String()
			}
		}
	}
	return ""
}

func (g *groupState) add(n *candidate) {
	if g.capacity = g.capacity.Plus(n.Capacity); n.Absent > 0 {
		g.absent++
	}
	if g.members = append(g.members, n); g.Spread != "" {
		if g.spread == nil {
			g.spread = map[string]int{}
		}
		g.spread[g.domainOf(n)]++
	}
}

// move takes n to a group, or with nil to the free pool.
func (n *candidate) move(to *groupState, reason string) {
	if from := n.at; from != nil {
		if from.Name == n.Subcluster {
			n.spare = n.Idle() && from.Elastic() && len(from.members) <= from.Max
		}
		from.members = slices.DeleteFunc(from.members, func(m *candidate) bool { return m == n })
		if from.capacity = from.capacity.Minus(n.Capacity); n.Absent > 0 && from.Counts(n.Node) {
			from.absent--
		}
		if from.Spread != "" {
			from.spread[from.domainOf(n)]--
		}
	}
	if n.at, n.reason = to, reason; to != nil {
		n.picked = true
		to.add(n)
	}
}

// spares reports whether g would give up its member n.
func (p *placer) spares(g *groupState, n *candidate) bool {
	switch {
	case g.Held || g.Named || g.All || len(g.members) <= g.Want || !g.Counts(n.Node):
		return false
	case !p.asked && len(g.members)-g.absent <= g.Want:
		// The absent may not return. To a new server, even those long replaced have only just gone.
		return false
	case len(g.members) > g.Max:
		return p.asked || n.Movable()
	}
	return n.Movable() && (n.Idle() || n.Clearable) && n.Tenure >= g.Cooldown && canLose(g.capacity, n.Capacity, g.Keeps)
}

func (p *placer) shrink(g *groupState) {
	for len(g.members) > g.Want {
		n := g.cheapest(func(n *candidate) bool { return p.spares(g, n) })
		if n == nil {
			return
		}
		n.move(nil, fmt.Sprintf("%s wants %d", g.Name, g.Want))
	}
}

// Cheapest returns the one that a shrink would give up first, of those of g's members that may go, or nil.
func (g *Group) Cheapest(members []*Node, may func(*Node) bool) *Node {
	s := &groupState{Group: *g}
	for _, n := range members {
		s.add(&candidate{Node: n})
	}
	if best := s.cheapest(func(n *candidate) bool { return may(n.Node) }); best != nil {
		return best.Node
	}
	return nil
}

// cheapest returns the member that g loses least by, of those that may go.
func (g *groupState) cheapest(may func(*candidate) bool) (best *candidate) {
	for _, n := range g.members {
		if may(n) && (best == nil || cmp.Or(
			falseFirst(n.Volume, best.Volume),
			falseFirst(!n.Ready || n.Failed, !best.Ready || best.Failed),
			falseFirst(!n.Movable(), !best.Movable()),
			falseFirst(n.Pinned, best.Pinned),
			cmp.Compare(g.spread[g.domainOf(best)], g.spread[g.domainOf(n)]),
			cmp.Compare(n.Tasks-n.Unused, best.Tasks-best.Unused),
			cmp.Compare(n.Tasks, best.Tasks),
			cmp.Compare(best.Name, n.Name),
		) < 0) {
			best = n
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

// grow hands out nodes one at a time, each to the group that comes first by priority.
func (p *placer) grow() {
	short := p.shortGroups()
	if len(short) == 0 {
		return
	}
	for _, n := range p.candidates {
		if n.Movable() && p.available(n) {
			p.pool = append(p.pool, n)
		}
	}
	slices.SortFunc(p.pool, byCost)
	// Each pick alters the shares, so a group that got nothing has another turn.
	for p.serve(short) {
		short = p.shortGroups()
	}
}

// shortGroups returns the groups that lack members, by priority.
func (p *placer) shortGroups() []*groupState {
	short := slices.DeleteFunc(slices.Clone(p.groups), func(g *groupState) bool { return g.Held || g.Named || len(g.members) >= g.Want })
	slices.SortFunc(short, byPriority)
	return short
}

// serve reports whether any of the short groups got a node.
func (p *placer) serve(short []*groupState) (served bool) {
	// A search that fails leaves its shortlists marked, since the next would get no further.
	exhausted := map[*shortlist]bool{}
	for len(short) > 0 {
		g := short[0]
		short = short[1:]
		if p.findNode(g, exhausted) {
			clear(exhausted)
		} else if g.FreeOnly || !p.borrow(g) && (g.ByAutomation || !p.reclaim(g)) {
			continue
		}
		if served = true; len(g.members) < g.Want {
			i, _ := slices.BinarySearchFunc(short, g, byPriority)
			short = slices.Insert(short, i, g)
		}
	}
	return served
}

// byPriority puts sizes and minimums first, then work that waits, and then the smallest share by weight.
func byPriority(a, b *groupState) int {
	return cmp.Or(
		falseFirst(len(a.members) >= a.Min, len(b.members) >= b.Min),
		falseFirst(len(a.members) >= a.Expected(), len(b.members) >= b.Expected()),
		cmp.Compare(a.perWeight(1), b.perWeight(1)),
		cmp.Compare(a.Name, b.Name),
	)
}

// perWeight returns g's members for each unit of weight, were it to gain some.
func (g *groupState) perWeight(gain int) float64 { return float64(len(g.members)+gain) / g.Weight }

func byCost(a, b *candidate) int { return compareCost(a.Node, b.Node) }

// compareCost keeps nodes with GPUs to the last, and puts idle ones first. A node that has to
// leave its sub-cluster anyway comes before a free one, since that makes one move of two.
func compareCost(a, b *Node) int {
	return cmp.Or(
		falseFirst(a.Capacity.GPUs > 0, b.Capacity.GPUs > 0),
		falseFirst(a.Tasks > 0, b.Tasks > 0),
		falseFirst(a.Fragile, b.Fragile),
		falseFirst(a.Pinned, b.Pinned),
		falseFirst(a.Subcluster == "", b.Subcluster == ""),
		cmp.Compare(a.Tasks, b.Tasks),
		cmp.Compare(a.Name, b.Name),
	)
}

func (p *placer) available(n *candidate) bool { return !n.picked && (n.at == nil || p.spares(n.at, n)) }

func (g *groupState) admits(n *candidate) bool { return g.Obstacle(n.Node) == "" }

// findNode finds g a node in the pool. Failing that it takes one that another
// group has only just picked, if that group can find itself another: a group that
// takes any node must not use up the few that suit g.
func (p *placer) findNode(g *groupState, tried map[*shortlist]bool) bool {
	take := func(n *candidate) bool {
		n.move(g, fmt.Sprintf("%s wants %d", g.Name, g.Want))
		if !slices.Contains(p.gainers, g) {
			p.gainers = append(p.gainers, g)
		}
		return true
	}
	if n := p.next(g); n != nil {
		return take(n)
	}
	if tried[g.shortlist] {
		return false
	}
	tried[g.shortlist] = true
	for _, other := range p.gainers {
		if tried[other.shortlist] {
			continue
		}
		n := other.cheapest(func(n *candidate) bool { return n.picked && n.Subcluster != other.Name && g.admits(n) })
		if n != nil && p.findNode(other, tried) && n.at == other {
			return take(n)
		}
	}
	return false
}

// borrow takes for g's waiting work an idle node that another elastic group keeps only as
// room to spare, or for its cool-down. Nobody waits for that node, so it does not come back.
func (p *placer) borrow(g *groupState) bool {
	if len(g.members) >= g.Expected() {
		return false
	}
	for _, d := range p.groups {
		// Automation takes nothing from an admin's groups.
		if d == g || d.Held || !d.Elastic() || len(d.members)-d.absent <= max(d.Min, d.Expected()) || g.ByAutomation && !d.ByAutomation {
			continue
		}
		if n := d.cheapest(func(n *candidate) bool { return !n.picked && n.Idle() && g.admits(n) }); n != nil {
			n.move(g, fmt.Sprintf("%s has work waiting, and %s leaves the node idle", g.Name, d.Name))
			return true
		}
	}
	return false
}

// reclaim takes a node for g from the elastic group that is furthest over its
// share. That group is left no worse off than g, so the node does not come back.
func (p *placer) reclaim(g *groupState) bool {
	var best *candidate
	fair := g.perWeight(1)
	if len(g.members) < g.Min {
		fair = 0
	}
	// Neither room to spare nor a trial is worth a node that work runs on or waits for.
	needed := len(g.members) < max(g.Min, g.Needed)
	for _, d := range p.groups {
		if d.perWeight(-1) < fair || d == g || d.Held || !d.Elastic() || len(d.members) <= d.Min || best != nil && d.perWeight(0) <= best.at.perWeight(0) {
			continue
		}
		if !needed && len(d.members) <= d.Expected() {
			continue
		}
		if n := d.cheapest(func(n *candidate) bool {
			return !n.picked && (needed || n.Idle()) && (p.asked || !n.Stays) && n.Tenure >= d.Cooldown && g.admits(n)
		}); n != nil {
			best = n
		}
	}
	if best == nil {
		return false
	}
	best.move(g, fmt.Sprintf("the pool is short, and %s has %d at weight %g to %s's %d at weight %g",
		best.at.Name, len(best.at.members), best.at.Weight, g.Name, len(g.members), g.Weight))
	return true
}
