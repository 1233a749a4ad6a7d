package fleet

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/attrctl/attrctl/resources"
)

// An Amount is the resources that sizing goes by.
type Amount struct{ CPUs, Mem, GPUs float64 }

// AmountOf leaves out volumes and revocable resources.
func AmountOf(l resources.List) Amount {
	if slices.ContainsFunc(l, func(r resources.Resource) bool { return !r.Movable() }) {
		l = l.Filter(resources.Resource.Movable)
	}
	return Amount{l.Scalar("cpus"), l.Scalar("mem"), l.Scalar("gpus")}
}

// Plus returns the sum of a and b.
func (a Amount) Plus(b Amount) Amount {
	return Amount{a.CPUs + b.CPUs, a.Mem + b.Mem, a.GPUs + b.GPUs}
}

func (a Amount) times(k float64) Amount { return Amount{a.CPUs * k, a.Mem * k, a.GPUs * k} }

func (a Amount) atLeast(b Amount) Amount {
	return Amount{max(a.CPUs, b.CPUs), max(a.Mem, b.Mem), max(a.GPUs, b.GPUs)}
}

// canLose reports whether a, without part, has what is needed of each resource in part.
func (a Amount) canLose(part, needed Amount) bool {
	const slack = 1e-4 // Mesos counts in thousandths
	enough := func(a, part, needed float64) bool { return part == 0 || a-part+slack >= needed }
	return enough(a.CPUs, part.CPUs, needed.CPUs) && enough(a.Mem, part.Mem, needed.Mem) && enough(a.GPUs, part.GPUs, needed.GPUs)
}

// over returns the largest share of b that a is, among the resources that b has.
func (a Amount) over(b Amount) (share float64) {
	for _, pair := range [][2]float64{{a.CPUs, b.CPUs}, {a.Mem, b.Mem}, {a.GPUs, b.GPUs}} {
		if pair[1] > 0 {
			share = max(share, pair[0]/pair[1])
		}
	}
	return share
}

// A Load sums up some nodes.
type Load struct {
	Nodes, Busy    int
	Capacity, Used Amount
}

// Add counts a member in. What runs on one that is still on its way belongs to
// the place that it is leaving.
func (l *Load) Add(n *Node) {
	l.Nodes, l.Capacity = l.Nodes+1, l.Capacity.Plus(n.Capacity)
	if !n.Moving && !n.idle() {
		l.Busy, l.Used = l.Busy+1, l.Used.Plus(n.Used)
	}
}

// Typical returns the mean capacity of a node.
func (l Load) Typical() Amount { return l.Capacity.times(1 / float64(max(l.Nodes, 1))) }

// A Scaler sizes one elastic group. The zero value is ready for use.
type Scaler struct {
	// asked and askedNodes are what ran and what was queued, together, when the
	// scheduler last spoke. So work that starts is not counted twice.
	asked      Amount
	askedNodes int
	expires    time.Time
	// The group has had more members than it needs since surplusSince. peak is the most
	// that it has needed in that time.
	surplusSince time.Time
	peak         int
	// recent is the most capacity that it has needed since windowStart, and previous
	// the most in the cool-down before that. Neither goes back beyond surplusSince.
	windowStart      time.Time
	recent, previous Amount
}

// Needs returns the capacity that the group must keep if it shrinks, as of the
// latest Size. A count of typical nodes does not say that where nodes differ.
func (s *Scaler) Needs() Amount { return s.recent.atLeast(s.previous) }

// Demand notes what a scheduler has queued, as resources or as whole nodes. It
// replaces the demand before.
func (s *Scaler) Demand(queued Amount, nodes int, l Load, expires time.Time) {
	s.asked, s.askedNodes, s.expires = Amount{}, 0, expires
	if queued != (Amount{}) {
		s.asked = l.Used.Plus(queued)
	}
	if nodes > 0 {
		s.askedNodes = l.Busy + nodes
	}
}

// Waiting reports whether a demand stands.
func (s *Scaler) Waiting(now time.Time) bool {
	return now.Before(s.expires) && (s.asked != Amount{} || s.askedNodes > 0)
}

// Size returns how many members g should have, and why. typical is the capacity
// of one. A group grows at once, and shrinks only to the most that it has needed
// in a whole cool-down, which leaves it no reason to grow again.
func (s *Scaler) Size(g Group, l Load, typical Amount, now time.Time) (int, string) {
	const slack = 1e-9 // a load exactly at the target has not passed it
	nodesFor := func(a Amount) int { return int(math.Ceil(min(a.over(typical), float64(g.Max)+1) - slack)) }
	need := nodesFor(l.Used.times(1 / g.Target))
	why := fmt.Sprintf("%.0f%% is allocated, and the target is %.0f%%", 100*l.Used.over(l.Capacity), 100*g.Target)
	if queued := max(nodesFor(s.asked), s.askedNodes, 1); s.Waiting(now) && queued > need {
		need, why = queued, "its scheduler has work queued"
	}
	if need > g.Max {
		need, why = g.Max, fmt.Sprintf("%s, but its max is %d", why, g.Max)
	} else if need < g.Min {
		need, why = g.Min, fmt.Sprintf("its min is %d", g.Min)
	}

	if need >= l.Nodes {
		s.surplusSince = time.Time{}
		return need, why
	}
	if s.surplusSince.IsZero() || l.Nodes <= s.peak {
		s.surplusSince, s.peak = now, need
		s.windowStart, s.recent, s.previous = now, Amount{}, Amount{}
	} else if now.Sub(s.windowStart) >= g.Cooldown {
		s.windowStart, s.recent, s.previous = now, Amount{}, s.recent
	}
	if s.recent = s.recent.atLeast(l.Used.times(1 / g.Target)); s.Waiting(now) {
		s.recent = s.recent.atLeast(s.asked)
	}
	if s.peak = max(s.peak, need); now.Sub(s.surplusSince) < g.Cooldown {
		return min(l.Nodes, g.Max), fmt.Sprintf("it needs %d, and keeps the rest for its cool-down of %s", need, g.Cooldown)
	}
	want := min(s.peak, g.Max)
	return want, fmt.Sprintf("it has needed no more than %d for %s", want, g.Cooldown)
}
