package fleet

import (
	"slices"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/resources"
)

// slack is less than the thousandths that Mesos counts in.
const slack = 1e-4

// An Amount is the resources that sizing goes by.
type Amount struct{ CPUs, Mem, GPUs float64 }

// AmountOf leaves out volumes and revocable resources.
func AmountOf(l resources.List) Amount {
	if slices.ContainsFunc(l, func(r resources.Resource) bool { return !r.Movable() }) {
		l = l.Filter(resources.Resource.Movable)
	}
	return Amount{l.Scalar("cpus"), l.Scalar("mem"), l.Scalar("gpus")}
}

// AmountIn leaves out the disk.
func AmountIn(s cluster.Size) Amount { return Amount{s.CPUs, s.Mem, s.GPUs} }

func (a Amount) size() cluster.Size { return cluster.Size{CPUs: a.CPUs, Mem: a.Mem, GPUs: a.GPUs} }

// Plus returns the sum of a and b.
func (a Amount) Plus(b Amount) Amount { return Amount{a.CPUs + b.CPUs, a.Mem + b.Mem, a.GPUs + b.GPUs} }

// Beyond returns how much a has more than b, of each resource.
func (a Amount) Beyond(b Amount) Amount {
	more := func(a, b float64) float64 {
		if a < b+slack {
			return 0
		}
		return a - b
	}
	return Amount{more(a.CPUs, b.CPUs), more(a.Mem, b.Mem), more(a.GPUs, b.GPUs)}
}

// Holds returns how many tasks of a size fit in a.
func (a Amount) Holds(task Amount) int { return a.size().Holds(task.size()) }

func (a Amount) times(k float64) Amount { return Amount{a.CPUs * k, a.Mem * k, a.GPUs * k} }

func (a Amount) atLeast(b Amount) Amount {
	return Amount{max(a.CPUs, b.CPUs), max(a.Mem, b.Mem), max(a.GPUs, b.GPUs)}
}

// canLose reports whether a, without part, has what is needed of each resource in part.
func (a Amount) canLose(part, needed Amount) bool {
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
func (l Load) typical() Amount { return l.Capacity.times(1 / float64(max(l.Nodes, 1))) }
