package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
)

// A Scaler sizes one elastic group. The zero value is ready for use.
type Scaler struct {
	// asked and askedNodes are what ran and what was queued, together, when the
	// scheduler last posted its demand. So work that starts is not counted twice.
	asked      cluster.Size
	askedNodes int
	expires    time.Time
	// The group has had more members than it needs since surplusSince. peak is the most
	// that it has needed in that time.
	surplusSince time.Time
	peak         int
	// recent is the most capacity that it has needed since windowStart, and previous
	// the most in the cool-down before that. Neither goes back beyond surplusSince.
	windowStart      time.Time
	recent, previous cluster.Size
}

// Demand notes what a scheduler has posted as queued, as resources or as whole nodes. It
// replaces the demand before.
func (s *Scaler) Demand(queued cluster.Size, nodes int, l Load, expires time.Time) {
	s.asked, s.askedNodes, s.expires = cluster.Size{}, 0, expires
	if queued != (cluster.Size{}) {
		s.asked = l.Used.Plus(queued)
	}
	if nodes > 0 {
		s.askedNodes = l.Busy + nodes
	}
}

// Posted reports whether a scheduler's own word stands, even if that is that nothing waits.
func (s *Scaler) Posted(now time.Time) bool { return now.Before(s.expires) }

// Waiting reports whether a posted demand stands.
func (s *Scaler) Waiting(now time.Time) bool {
	return s.Posted(now) && (s.asked != cluster.Size{} || s.askedNodes > 0)
}

// Size sets how many members g should have and of what kind, and says why. A posted demand
// takes the place of the queues. A group grows at once, and shrinks only to the most that it
// has needed in a whole cool-down, which leaves it no reason to grow again.
func (s *Scaler) Size(g *Group, pool Pool, queues []Queue, now time.Time) (why string) {
	const posted = "its scheduler has work queued"
	l := LoadOf(pool.Members)
	atTarget, firm := l.Used.Times(1/g.Target), l.Used
	if pool.Blind && !s.Posted(now) {
		firm = atTarget
	}
	why = fmt.Sprintf("%.0f%% is allocated, and the target is %.0f%%", 100*l.Used.ShareOf(l.Capacity), 100*g.Target)
	if s.Posted(now) {
		if firm, queues = firm.AtLeast(s.asked), nil; s.askedNodes > l.Busy {
			queues = []Queue{{What: posted, Count: s.askedNodes - l.Busy}}
		}
		if s.asked.Beyond(atTarget) != (cluster.Size{}) {
			why = posted
		}
	}
	wanted := atTarget.AtLeast(firm)
	n := needOf(g, pool, queues, wanted, firm)
	if n.waiting != "" {
		why = n.waiting
	} else if len(queues) > 0 && n.nodes > nodesFor(wanted, l.typical(), g.Max) {
		why = queues[0].What
	}

	g.Needed, g.Trial, g.Takes, g.Released = min(n.firm, g.Max), 0, n.takes, nil
	for _, name := range n.unsuited {
		g.Release(name, "it is of no use to the work that waits")
	}
	if i := slices.IndexFunc(queues, func(q Queue) bool { return q.Evidence == FirstTrial }); i >= 0 {
		without := needOf(g, pool, slices.Concat(queues[:i], queues[i+1:]), wanted, firm)
		g.Trial = max(g.Needed-without.firm, 0)
		g.Needed -= g.Trial
	}
	switch {
	case n.nodes <= g.Min && (g.Takes == nil || l.Nodes < g.Min):
		n.nodes, g.Takes, why = g.Min, nil, fmt.Sprintf("its min is %d", g.Min)
	case n.nodes > g.Max:
		n.nodes, why = g.Max, fmt.Sprintf("%s, but its max is %d", why, g.Max)
	}
	if n.nodes >= l.Nodes {
		s.surplusSince, g.Want, g.CanSpare = time.Time{}, n.nodes, nil
		return why
	}
	g.CanSpare = func(member *Node) bool {
		// The absent may not return, and a count does not say which must stay where nodes differ.
		rest := slices.DeleteFunc(slices.Clone(pool.Members), func(m *Node) bool { return m == member || m.Absent > 0 })
		alone := Pool{Members: rest, Others: func() []*Node { return nil }}
		return len(rest) >= n.nodes && needOf(g, alone, queues, wanted, firm).takes == nil
	}
	return s.coolDown(g, l.Nodes, n.nodes, wanted, now)
}

// coolDown sizes a group that has more members than it needs.
func (s *Scaler) coolDown(g *Group, has, needs int, capacity cluster.Size, now time.Time) (why string) {
	if s.surplusSince.IsZero() || has <= s.peak {
		s.surplusSince, s.peak = now, needs
		s.windowStart, s.recent, s.previous = now, cluster.Size{}, cluster.Size{}
	} else if now.Sub(s.windowStart) >= g.Cooldown {
		s.windowStart, s.recent, s.previous = now, cluster.Size{}, s.recent
	}
	s.recent, s.peak = s.recent.AtLeast(capacity), max(s.peak, needs)
	// A count of typical nodes does not say what must stay where nodes differ.
	g.Keeps = s.recent.AtLeast(s.previous)
	if now.Sub(s.surplusSince) < g.Cooldown {
		g.Want = min(has, g.Max)
		return fmt.Sprintf("it needs %d, and keeps the rest for its cool-down of %s", needs, g.Cooldown)
	}
	g.Want = min(s.peak, g.Max)
	return fmt.Sprintf("it has needed no more than %d for %s", g.Want, g.Cooldown)
}
