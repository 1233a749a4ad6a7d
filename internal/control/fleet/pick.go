package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/cluster"
)

// A shortlist holds the part of the pool that suits some groups, in a line for each
// value of their spread. Teams that choose alike share one, so that hundreds of
// them cost little more than a few.
type shortlist struct {
	lines map[string][]*candidate
	// labelled are the nodes that carry a group's name already.
	labelled map[string][]*candidate
	// reserved are the nodes that have a role of their own, by that role.
	reserved map[string][]*candidate
	// hosting are the free nodes that run tasks of a role or of one below it, those with the most first.
	hosting map[string][]*candidate
}

type shortlistKey struct {
	from, spread, skipped string
	reserves, restarts    bool
}

func (p *placer) shortlistOf(g *groupState) *shortlist {
	if g.shortlist != nil {
		return g.shortlist
	}
	key := shortlistKey{g.From.String(), g.Spread, strings.Join(g.Skipped, " "), g.Reserves, g.Restarts}
	if p.shortlists[key] == nil {
		q := &shortlist{lines: map[string][]*candidate{}, labelled: map[string][]*candidate{}, reserved: map[string][]*candidate{}, hosting: p.hosting()}
		anyWork := g.Group
		anyWork.Takes = nil
		for _, n := range p.pool {
			switch {
			case n.Label != "":
				q.labelled[n.Label] = append(q.labelled[n.Label], n)
			case n.Role != "":
				q.reserved[n.Role] = append(q.reserved[n.Role], n)
			case anyWork.Obstacle(n.Node) == "":
				q.lines[g.domainOf(n)] = append(q.lines[g.domainOf(n)], n)
			}
		}
		p.shortlists[key] = q
	}
	// One whose work waits passes over nodes that others would take, and so keeps its own place in each line.
	if g.shortlist = p.shortlists[key]; g.Takes != nil {
		g.shortlist = new(*g.shortlist)
		g.shortlist.lines = maps.Clone(g.shortlist.lines)
	}
	return g.shortlist
}

func (p *placer) hosting() map[string][]*candidate {
	if p.hosts != nil {
		return p.hosts
	}
	p.hosts = map[string][]*candidate{}
	type use struct {
		node *candidate
		role string
	}
	tasks := map[use]int{}
	for _, n := range p.pool {
		if n.Subcluster != "" {
			continue
		}
		for _, t := range n.Running {
			for role := t.Role; role != "" && role != "*"; role = cluster.Parent(role) {
				if tasks[use{n, role}]++; tasks[use{n, role}] == 1 {
					p.hosts[role] = append(p.hosts[role], n)
				}
			}
		}
	}
	for role, nodes := range p.hosts {
		lead := func(n *candidate) int { return 2*tasks[use{n, role}] - n.Tasks }
		slices.SortStableFunc(nodes, func(a, b *candidate) int { return cmp.Compare(lead(b), lead(a)) })
	}
	return p.hosts
}

// next returns the best node of the pool for g, or nil.
func (p *placer) next(g *groupState) (best *candidate) {
	q := p.shortlistOf(g)
	for _, n := range q.labelled[g.Name] {
		if p.available(n) && g.admits(n) {
			return n // it needs no restart
		}
	}
	spread, hosts := 0, false
	for _, n := range q.reserved[g.Role] {
		if c := g.spread[g.domainOf(n)]; (best == nil || c < spread) && p.available(n) && g.admits(n) {
			best, spread = n, c
		}
	}
	// Joining a node on which the team runs already strands none of its tasks. It yields only to the spread.
	for _, n := range q.hosting[g.Role] {
		if c := g.spread[g.domainOf(n)]; (best == nil || c < spread) && p.available(n) && g.admits(n) && (!n.Fragile || !g.Restarts) {
			if best, spread, hosts = n, c, true; g.Spread == "" {
				return n
			}
		}
	}
	for domain, line := range q.lines {
		i := slices.IndexFunc(line, func(n *candidate) bool { return p.available(n) && (g.Takes == nil || g.admits(n)) })
		if i < 0 {
			delete(q.lines, domain)
			continue
		}
		if q.lines[domain] = line[i:]; best == nil || g.spread[domain] < spread || g.spread[domain] == spread && !hosts && byCost(line[i], best) < 0 {
			best, spread, hosts = line[i], g.spread[domain], false
		}
	}
	return best
}
