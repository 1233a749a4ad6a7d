package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// grow hands out nodes one at a time, each to the team with the best claim.
func (p *placer) grow() {
	claimants := p.claimants()
	if len(claimants) == 0 {
		return
	}
	for _, s := range p.seats {
		if s.movable() && p.onOffer(s) {
			p.pool = append(p.pool, s)
		}
	}
	slices.SortFunc(p.pool, byCost)
	// Each pick alters the shares, so a team that got nothing has another turn.
	for p.serve(claimants) {
		claimants = p.claimants()
	}
}

// claimants returns the teams that lack members, the best claim first.
func (p *placer) claimants() []*team {
	teams := slices.DeleteFunc(slices.Clone(p.teams), func(t *team) bool { return t.Held || t.Named || len(t.members) >= t.Want })
	slices.SortFunc(teams, byClaim)
	return teams
}

// serve reports whether any of the claimants got a node.
func (p *placer) serve(claimants []*team) (served bool) {
	// A search that fails leaves its queues marked, since the next would get no further.
	dry := map[*queue]bool{}
	for len(claimants) > 0 {
		t := claimants[0]
		claimants = claimants[1:]
		if p.recruit(t, dry) {
			clear(dry)
		} else if t.Meek || !p.reclaim(t) {
			continue
		}
		if served = true; len(t.members) < t.Want {
			i, _ := slices.BinarySearchFunc(claimants, t, byClaim)
			claimants = slices.Insert(claimants, i, t)
		}
	}
	return served
}

// byClaim puts sizes and minimums first, and then the smallest share by weight.
func byClaim(a, b *team) int {
	return cmp.Or(falseFirst(len(a.members) >= a.Min, len(b.members) >= b.Min), cmp.Compare(a.share(1), b.share(1)), cmp.Compare(a.Name, b.Name))
}

// share returns t's members for each unit of weight, were it to gain some.
func (t *team) share(gain int) float64 { return float64(len(t.members)+gain) / t.Weight }

// byCost puts idle nodes first. A node that has to leave its sub-cluster anyway
// comes before a free one, since that makes one move of two.
func byCost(a, b *seat) int {
	return cmp.Or(
		falseFirst(a.Tasks > 0, b.Tasks > 0),
		falseFirst(a.Subcluster == "", b.Subcluster == ""),
		cmp.Compare(a.Tasks, b.Tasks),
		cmp.Compare(a.Name, b.Name),
	)
}

func (p *placer) onOffer(s *seat) bool { return !s.picked && (s.at == nil || p.spares(s.at, s)) }

func (t *team) admits(s *seat) bool { return t.Obstacle(s.Node) == "" }

// A queue holds the part of the pool that suits some teams, in a line for each
// value of their spread. Teams that choose alike share one, so that hundreds of
// them cost little more than a few.
type queue struct {
	lines map[string][]*seat
	// labelled are the nodes that carry a group's name already.
	labelled map[string][]*seat
	// reserved are the nodes that have a role of their own, by that role.
	reserved map[string][]*seat
}

type queueKey struct {
	from, spread, passed string
	reserves             bool
}

func (p *placer) queueOf(t *team) *queue {
	if t.queue != nil {
		return t.queue
	}
	key := queueKey{t.From.String(), t.Spread, strings.Join(t.Passed, " "), t.Reserves}
	if p.queues[key] == nil {
		q := &queue{lines: map[string][]*seat{}, labelled: map[string][]*seat{}, reserved: map[string][]*seat{}}
		for _, s := range p.pool {
			switch {
			case s.Label != "":
				q.labelled[s.Label] = append(q.labelled[s.Label], s)
			case s.Role != "":
				q.reserved[s.Role] = append(q.reserved[s.Role], s)
			case t.admits(s):
				q.lines[t.spot(s)] = append(q.lines[t.spot(s)], s)
			}
		}
		p.queues[key] = q
	}
	t.queue = p.queues[key]
	return t.queue
}

// next returns the best node of the pool for t, or nil.
func (p *placer) next(t *team) (best *seat) {
	q := p.queueOf(t)
	for _, s := range q.labelled[t.Name] {
		if p.onOffer(s) && t.admits(s) {
			return s // it needs no restart
		}
	}
	var crowd int
	for _, s := range q.reserved[t.Role] {
		if c := t.crowd[t.spot(s)]; (best == nil || c < crowd) && p.onOffer(s) && t.admits(s) {
			best, crowd = s, c
		}
	}
	for spot, line := range q.lines {
		i := slices.IndexFunc(line, p.onOffer)
		if i < 0 {
			delete(q.lines, spot)
			continue
		}
		if q.lines[spot] = line[i:]; best == nil || cmp.Or(cmp.Compare(t.crowd[spot], crowd), byCost(line[i], best)) < 0 {
			best, crowd = line[i], t.crowd[spot]
		}
	}
	return best
}

// recruit finds t a node in the pool. Failing that it takes one that another
// team has only just picked, if that team can find itself another: a team that
// takes any node must not use up the few that suit t.
func (p *placer) recruit(t *team, tried map[*queue]bool) bool {
	take := func(s *seat) bool {
		s.move(t, fmt.Sprintf("%s wants %d", t.Name, t.Want))
		if !slices.Contains(p.takers, t) {
			p.takers = append(p.takers, t)
		}
		return true
	}
	if s := p.next(t); s != nil {
		return take(s)
	}
	if tried[t.queue] {
		return false
	}
	tried[t.queue] = true
	for _, other := range p.takers {
		if tried[other.queue] {
			continue
		}
		s := other.cheapest(func(s *seat) bool { return s.picked && s.Subcluster != other.Name && t.admits(s) })
		if s != nil && p.recruit(other, tried) && s.at == other {
			return take(s)
		}
	}
	return false
}

// reclaim takes a node for t from the elastic team that is furthest over its
// share. That team is left no worse off than t, so the node does not come back.
func (p *placer) reclaim(t *team) bool {
	var best *seat
	fair := t.share(1)
	if len(t.members) < t.Min {
		fair = 0
	}
	for _, d := range p.teams {
		if d.share(-1) < fair || d == t || d.Held || !d.Elastic() || len(d.members) <= d.Min || best != nil && d.share(0) <= best.at.share(0) {
			continue
		}
		if s := d.cheapest(func(s *seat) bool { return !s.picked && s.Tenure >= d.Cooldown && t.admits(s) }); s != nil {
			best = s
		}
	}
	if best == nil {
		return false
	}
	best.move(t, fmt.Sprintf("the pool is short, and %s has %d at weight %g to %s's %d at weight %g",
		best.at.Name, len(best.at.members), best.at.Weight, t.Name, len(t.members), t.Weight))
	return true
}
