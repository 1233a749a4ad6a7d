package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// grow hands out nodes one at a time, each to the group that comes first by priority.
func (p *placer) grow() {
	short := p.shortGroups()
	if len(short) == 0 {
		return
	}
	for _, n := range p.candidates {
		if n.movable() && p.available(n) {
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
	// A search that fails leaves its queues marked, since the next would get no further.
	exhausted := map[*queue]bool{}
	for len(short) > 0 {
		g := short[0]
		short = short[1:]
		if p.findNode(g, exhausted) {
			clear(exhausted)
		} else if g.ByAutomation || !p.reclaim(g) {
			continue
		}
		if served = true; len(g.members) < g.Want {
			i, _ := slices.BinarySearchFunc(short, g, byPriority)
			short = slices.Insert(short, i, g)
		}
	}
	return served
}

// byPriority puts sizes and minimums first, and then the smallest share by weight.
func byPriority(a, b *groupState) int {
	return cmp.Or(falseFirst(len(a.members) >= a.Min, len(b.members) >= b.Min), cmp.Compare(a.perWeight(1), b.perWeight(1)), cmp.Compare(a.Name, b.Name))
}

// perWeight returns g's members for each unit of weight, were it to gain some.
func (g *groupState) perWeight(gain int) float64 { return float64(len(g.members)+gain) / g.Weight }

// byCost puts idle nodes first. A node that has to leave its sub-cluster anyway
// comes before a free one, since that makes one move of two.
func byCost(a, b *candidate) int {
	return cmp.Or(
		falseFirst(a.Tasks > 0, b.Tasks > 0),
		falseFirst(a.Subcluster == "", b.Subcluster == ""),
		cmp.Compare(a.Tasks, b.Tasks),
		cmp.Compare(a.Name, b.Name),
	)
}

func (p *placer) available(n *candidate) bool { return !n.picked && (n.at == nil || p.spares(n.at, n)) }

func (g *groupState) admits(n *candidate) bool { return g.Obstacle(n.Node) == "" }

// A queue holds the part of the pool that suits some groups, in a line for each
// value of their spread. Teams that choose alike share one, so that hundreds of
// them cost little more than a few.
type queue struct {
	lines map[string][]*candidate
	// labelled are the nodes that carry a group's name already.
	labelled map[string][]*candidate
	// reserved are the nodes that have a role of their own, by that role.
	reserved map[string][]*candidate
}

type queueKey struct {
	from, spread, skipped string
	reserves              bool
}

func (p *placer) queueOf(g *groupState) *queue {
	if g.queue != nil {
		return g.queue
	}
	key := queueKey{g.From.String(), g.Spread, strings.Join(g.Skipped, " "), g.Reserves}
	if p.queues[key] == nil {
		q := &queue{lines: map[string][]*candidate{}, labelled: map[string][]*candidate{}, reserved: map[string][]*candidate{}}
		for _, n := range p.pool {
			switch {
			case n.Label != "":
				q.labelled[n.Label] = append(q.labelled[n.Label], n)
			case n.Role != "":
				q.reserved[n.Role] = append(q.reserved[n.Role], n)
			case g.admits(n):
				q.lines[g.domainOf(n)] = append(q.lines[g.domainOf(n)], n)
			}
		}
		p.queues[key] = q
	}
	g.queue = p.queues[key]
	return g.queue
}

// next returns the best node of the pool for g, or nil.
func (p *placer) next(g *groupState) (best *candidate) {
	q := p.queueOf(g)
	for _, n := range q.labelled[g.Name] {
		if p.available(n) && g.admits(n) {
			return n // it needs no restart
		}
	}
	var spread int
	for _, n := range q.reserved[g.Role] {
		if c := g.spread[g.domainOf(n)]; (best == nil || c < spread) && p.available(n) && g.admits(n) {
			best, spread = n, c
		}
	}
	for domain, line := range q.lines {
		i := slices.IndexFunc(line, p.available)
		if i < 0 {
			delete(q.lines, domain)
			continue
		}
		if q.lines[domain] = line[i:]; best == nil || cmp.Or(cmp.Compare(g.spread[domain], spread), byCost(line[i], best)) < 0 {
			best, spread = line[i], g.spread[domain]
		}
	}
	return best
}

// findNode finds g a node in the pool. Failing that it takes one that another
// group has only just picked, if that group can find itself another: a group that
// takes any node must not use up the few that suit g.
func (p *placer) findNode(g *groupState, tried map[*queue]bool) bool {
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
	if tried[g.queue] {
		return false
	}
	tried[g.queue] = true
	for _, other := range p.gainers {
		if tried[other.queue] {
			continue
		}
		n := other.cheapest(func(n *candidate) bool { return n.picked && n.Subcluster != other.Name && g.admits(n) })
		if n != nil && p.findNode(other, tried) && n.at == other {
			return take(n)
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
	for _, d := range p.groups {
		if d.perWeight(-1) < fair || d == g || d.Held || !d.Elastic() || len(d.members) <= d.Min || best != nil && d.perWeight(0) <= best.at.perWeight(0) {
			continue
		}
		if n := d.cheapest(func(n *candidate) bool { return !n.picked && n.Tenure >= d.Cooldown && g.admits(n) }); n != nil {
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
