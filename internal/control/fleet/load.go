package fleet

import (
	"slices"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/resources"
)

// A Load sums up some nodes.
type Load struct {
	Nodes, Busy    int
	Capacity, Used cluster.Size
}

// LoadOf sums members up. What runs on one that is still on its way belongs to the
// place that it is leaving.
func LoadOf(members []*Node) (l Load) {
	for _, n := range members {
		l.Nodes, l.Capacity = l.Nodes+1, l.Capacity.Plus(n.Capacity)
		if n.busy() {
			l.Busy, l.Used = l.Busy+1, l.Used.Plus(n.Used)
		}
	}
	return l
}

// typical returns the mean capacity of a node.
func (l Load) typical() cluster.Size { return l.Capacity.Times(1 / float64(max(l.Nodes, 1))) }

// movableSize leaves out volumes and revocable resources.
func movableSize(l resources.List) cluster.Size {
	if slices.ContainsFunc(l, func(r resources.Resource) bool { return !r.Movable() }) {
		l = l.Filter(resources.Resource.Movable)
	}
	return cluster.SizeOf(l)
}

// canLose reports whether capacity, without part, has what is needed of each resource in part.
func canLose(capacity, part, needed cluster.Size) bool {
	return needed.Beyond(capacity.Minus(part)).ShareOf(part) == 0
}
