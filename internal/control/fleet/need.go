package fleet

import (
	"cmp"
	"math"
	"slices"

	"github.com/attrctl/attrctl/internal/cluster"
)

// A Queue is a number of like tasks that wait for a place in a group.
type Queue struct {
	// What says for people whose they are.
	What  string
	Count int
	// Size is zero if it is not known. Each task then wants an idle node to itself.
	Size cluster.Size
	// PerNode is how many one node may take, or 0 for any number.
	PerNode int
	// Accepts reports whether the tasks may run on a node, once that is a member. Nil accepts all.
	Accepts  func(*Node) bool
	Evidence Evidence
}

// Evidence is what shows that the work in a queue exists.
type Evidence int

// The kinds of evidence, strongest first.
const (
	// Seen: its framework says so, or has just started tasks like it.
	Seen Evidence = iota
	// FirstTrial: its framework wants offers. That is worth another group's idle node, but no busy one.
	FirstTrial
	// RepeatedTrial: such work has been expected before, and did not come.
	RepeatedTrial
)

func (q Queue) firm() bool { return q.Evidence != RepeatedTrial }

// holds returns how many of q's tasks n can take in some room.
func (q Queue) holds(n *Node, room cluster.Size, idle bool) int {
	count := room.Holds(q.Size)
	switch {
	case q.Size == cluster.Size{} && (!idle || room.CPUs == 0 && n.Capacity.CPUs > 0):
		return 0
	case q.Size == cluster.Size{}:
		count = 1
	}
	if count == 0 || q.Accepts != nil && !q.Accepts(n) {
		return 0
	}
	return min(count, cmp.Or(q.PerNode, count))
}

// FitsOn reports whether n takes offers, and has room for one of q's tasks now.
func (q Queue) FitsOn(n *Node) bool {
	return !n.NoOffers && n.Absent == 0 && q.holds(n, n.Room, !n.busy()) > 0
}

// Runs reports whether any of some nodes could run one of q's tasks, if it were empty.
func (q Queue) Runs(nodes []*Node) bool {
	return slices.ContainsFunc(nodes, func(n *Node) bool { return q.holds(n, n.Capacity, true) > 0 })
}

// A Pool is the nodes that one elastic group has, and those that it may have.
type Pool struct {
	// Members are those that count toward its size.
	Members []*Node
	// Others returns the rest of the nodes that match its from. It is called only if the members fall short.
	Others func() []*Node
	// Blind is true if nothing but its allocation tells of the group's demand.
	Blind bool
}

// A need is what a group's work calls for now.
type need struct {
	// nodes includes room to spare, and firm only the nodes that work runs on or waits for.
	nodes, firm int
	// takes reports whether another node would help. It is nil if none is wanted.
	takes func(*Node) bool
	// unsuited are idle members that are of no use to the work that waits, where a free node would be.
	unsuited []string
	// waiting is the first of the queues that the members have no room for.
	waiting string
}

// A backlog is the work that has yet to be given a place.
type backlog struct {
	queues []Queue
	// lack is the capacity that is missing, and firm the part of it that is not room to spare.
	lack, firm cluster.Size
	// onlyGPUs is true if every node that may join has GPUs.
	onlyGPUs bool
}

func (b *backlog) done() bool { return len(b.queues) == 0 && b.lack == cluster.Size{} }

func (b *backlog) isFirm() bool {
	return b.firm != cluster.Size{} || slices.ContainsFunc(b.queues, Queue.firm)
}

// mayTake keeps nodes with GPUs for the work that needs them: Mesos offers them to few frameworks.
func (b *backlog) mayTake(n *Node, size cluster.Size) bool {
	return (n.Capacity.GPUs > 0) == (size.GPUs > 0) || b.onlyGPUs
}

// place puts the tasks that fit on n, and reports whether there were any.
func (b *backlog) place(n *Node, member bool) (placed bool) {
	room, idle := n.Room, !member || !n.busy()
	if !member && n.Subcluster != "" && !n.Idle() {
		room = n.Capacity // the work on it has to go first
	}
	for i, q := range b.queues {
		if count := min(q.Count, q.holds(n, room, idle)); count > 0 && (member || b.mayTake(n, q.Size)) {
			b.queues[i].Count -= count
			room, idle, placed = room.Beyond(q.Size.Times(float64(count))), false, true
		}
	}
	b.queues = slices.DeleteFunc(b.queues, func(q Queue) bool { return q.Count == 0 })
	return placed
}

// join has n join the group if that helps, and reports whether it did.
func (b *backlog) join(n *Node) bool {
	supplies := b.lack.ShareOf(n.Capacity) > 0 && b.mayTake(n, b.lack)
	if !b.place(n, false) && !supplies {
		return false
	}
	b.lack, b.firm = b.lack.Beyond(n.Capacity), b.firm.Beyond(n.Capacity)
	return true
}

// helps is join, on a copy.
func (b backlog) helps(n *Node) bool {
	b.queues = slices.Clone(b.queues)
	return b.join(n)
}

// needOf packs the queues onto g's members, and then onto the nodes that placement would
// pick. Together those must also have the capacity wanted, of which firm is not room to spare.
func needOf(g *Group, pool Pool, queues []Queue, wanted, firm cluster.Size) (out need) {
	l := LoadOf(pool.Members)
	b := &backlog{queues: slices.Clone(queues), lack: wanted.Beyond(l.Capacity), firm: firm.Beyond(l.Capacity)}
	// The largest tasks go first, and to the members that are in use already.
	slices.SortStableFunc(b.queues, func(a, b Queue) int {
		return cmp.Or(cmp.Compare(b.Size.GPUs, a.Size.GPUs), cmp.Compare(b.Size.CPUs, a.Size.CPUs), cmp.Compare(b.Size.Mem, a.Size.Mem))
	})
	var unused []*Node
	holding, firmQueues := l.Busy, slices.ContainsFunc(queues, Queue.firm)
	if len(queues) > 0 || !b.done() {
		byUse := func(a, b *Node) int { return cmp.Or(falseFirst(!a.busy(), !b.busy()), cmp.Compare(a.Name, b.Name)) }
		for _, n := range slices.SortedFunc(slices.Values(pool.Members), byUse) {
			switch placed := n.Absent == 0 && !n.NoOffers && b.place(n, true); {
			case n.busy():
			case placed:
				holding++
			default:
				unused = append(unused, n)
			}
		}
	}

	out.nodes, out.firm = nodesFor(wanted, l.typical(), g.Max), max(l.Busy, min(nodesFor(firm, l.typical(), g.Max), l.Nodes))
	if len(queues) > 0 {
		out.nodes = max(out.nodes, holding)
	}
	if firmQueues {
		out.firm = max(out.firm, holding)
	}
	if b.done() {
		return out
	}
	if len(b.queues) > 0 {
		out.waiting = b.queues[0].What
	}

	others := slices.SortedFunc(slices.Values(pool.Others()), func(a, b *Node) int {
		return cmp.Or(falseFirst(!a.Movable(), !b.Movable()), falseFirst(a.Subcluster != "", b.Subcluster != ""), compareCost(a, b))
	})
	b.onlyGPUs = !slices.ContainsFunc(slices.Concat(others, pool.Members), func(n *Node) bool { return n.Capacity.GPUs == 0 })
	out.takes = backlog{slices.Clone(b.queues), b.lack, b.firm, b.onlyGPUs}.helps
	more, firmMore, free := b.absorb(g, others, pool.Members)
	out.nodes, out.firm = l.Nodes+more, out.firm+firmMore
	for _, n := range unused {
		if len(out.unsuited) < min(out.nodes-g.Max, free) && !out.takes(n) && n.Movable() {
			out.unsuited = append(out.unsuited, n.Name)
		}
	}
	return out
}

// absorb returns how many more nodes b takes, how many of those are firm, and how many can be had from the free pool.
func (b *backlog) absorb(g *Group, others, members []*Node) (more, firm, free int) {
	for _, n := range others {
		if b.done() || more > g.Max {
			break
		}
		if wasFirm := b.isFirm(); b.join(n) {
			if more++; wasFirm {
				firm = more
			}
			if n.Subcluster == "" && g.Obstacle(n) == "" {
				free++
			}
		}
	}
	if !b.done() {
		// The rest is for nodes that the cluster does not have, and shows as a shortfall.
		if more += max(nodesFor(b.lack, LoadOf(slices.Concat(others, members)).typical(), g.Max), 1); b.isFirm() {
			firm = more
		}
	}
	return more, firm, free
}

// nodesFor returns how many typical nodes have an amount between them, or one more than most.
func nodesFor(a, typical cluster.Size, most int) int {
	const exactly = 1e-9 // a load exactly at the target has not passed it
	return int(math.Ceil(min(a.ShareOf(typical), float64(most)+1) - exactly))
}
