package cluster

import (
	"math"
	"strings"

	"github.com/attrctl/attrctl/resources"
)

// OfferedTo returns what of l may be offered to a role. A reservation also serves the roles below its own.
func OfferedTo(role string, l resources.List) resources.List {
	return l.Filter(func(r resources.Resource) bool { return r.Role() == "*" || Within(role, r.Role()) })
}

// Within reports whether role is ancestor, or is below it.
func Within(role, ancestor string) bool {
	rest, found := strings.CutPrefix(role, ancestor)
	return found && (rest == "" || rest[0] == '/')
}

// Parent returns the role above one, or "" for a top-level role.
func Parent(role string) string { return role[:max(strings.LastIndex(role, "/"), 0)] }

// Plus returns the sum of two sizes.
func (s Size) Plus(t Size) Size {
	return Size{s.CPUs + t.CPUs, s.Mem + t.Mem, s.Disk + t.Disk, s.GPUs + t.GPUs}
}

// Minus returns what is left of s without t. Any amount may come out negative.
func (s Size) Minus(t Size) Size {
	return Size{s.CPUs - t.CPUs, s.Mem - t.Mem, s.Disk - t.Disk, s.GPUs - t.GPUs}
}

// Beyond returns how much s has more than t, of each resource.
func (s Size) Beyond(t Size) Size {
	more := func(a, b float64) float64 {
		const slack = 1e-4 // less than the thousandths that Mesos counts in
		if a < b+slack {
			return 0
		}
		return a - b
	}
	return Size{more(s.CPUs, t.CPUs), more(s.Mem, t.Mem), more(s.Disk, t.Disk), more(s.GPUs, t.GPUs)}
}

// Times returns s with each amount multiplied by k.
func (s Size) Times(k float64) Size { return Size{s.CPUs * k, s.Mem * k, s.Disk * k, s.GPUs * k} }

// AtLeast returns the larger amount of each resource.
func (s Size) AtLeast(t Size) Size {
	return Size{max(s.CPUs, t.CPUs), max(s.Mem, t.Mem), max(s.Disk, t.Disk), max(s.GPUs, t.GPUs)}
}

// AtMost returns the smaller amount of each resource.
func (s Size) AtMost(t Size) Size {
	return Size{min(s.CPUs, t.CPUs), min(s.Mem, t.Mem), min(s.Disk, t.Disk), min(s.GPUs, t.GPUs)}
}

// ShareOf returns the largest share of whole that s is, among the resources that whole has.
func (s Size) ShareOf(whole Size) (share float64) {
	for _, pair := range s.beside(whole) {
		if pair[1] > 0 {
			share = max(share, pair[0]/pair[1])
		}
	}
	return share
}

func (s Size) beside(t Size) [4][2]float64 {
	return [4][2]float64{{s.CPUs, t.CPUs}, {s.Mem, t.Mem}, {s.Disk, t.Disk}, {s.GPUs, t.GPUs}}
}

// Holds returns how many tasks of one size fit in s. Of a task with no size, any number does.
func (s Size) Holds(task Size) int {
	count := int64(math.MaxInt32)
	for _, pair := range s.beside(task) {
		if each := thousandths(pair[1]); each > 0 {
			count = min(count, max(thousandths(pair[0]), 0)/each)
		}
	}
	return int(count)
}

// thousandths is the unit that Mesos counts in, so that 0.3 holds three of 0.1.
func thousandths(amount float64) int64 { return int64(math.Round(amount * 1000)) }

// Excludes reports whether the master keeps a from f, because a has GPUs and f has not asked for any.
func (f *Framework) Excludes(a *Agent) bool { return !f.GPUs && a.Total.Scalar("gpus") > 0 }
