package resources

import (
	"slices"
	"strings"
)

// A List is a collection of resources. No method changes its receiver, or
// shares memory with its result. As in Mesos, volumes compare alike wherever
// they are mounted and whoever created them.
type List []Resource

// Plus returns the sum of l and m, in order of first appearance and without
// empty resources. Resources that differ only in amount are merged, except for
// MOUNT disks and volumes.
func (l List) Plus(m List) List {
	var sum List
	index := make(map[pool]int)
	if len(m) > 0 {
		l = slices.Concat(l, m)
	}
	for _, r := range l {
		if empty(r.Value) {
			continue
		}
		p := r.pool()
		if i, ok := index[p]; ok && !p.indivisible {
			add(&sum[i].Value, r.Value)
			continue
		}
		index[p] = len(sum)
		if sum == nil {
			const usual = 4 // cpus, mem, disk and ports
			sum = make(List, 0, min(len(l), usual))
		}
		sum = append(sum, r.clone())
	}
	for i := range sum {
		sum[i].Value = normalized(sum[i].Value)
	}
	return sum
}

// Minus returns what l has beyond m. Nothing goes below zero, and a MOUNT disk
// or a volume goes only if m has all of it.
func (l List) Minus(m List) List {
	if len(l) > 0 && len(l) == len(m) && &l[0] == &m[0] {
		return nil // a plan that leaves resources alone has the one list on both sides
	}
	left := l.Plus(nil)
	if len(left) == 0 || len(m) == 0 {
		return left
	}
	m = m.Plus(nil)
	// first finds each pool in m, and next chains the entries of one that is indivisible. 0 is none.
	first, next := make(map[pool]int), make([]int, len(m))
	for i := range slices.Backward(m) {
		p := m[i].pool()
		first[p], next[i] = i+1, first[p]
	}
	for i := range left {
		p := left[i].pool()
		if at := first[p]; at > 0 {
			subtract(&left[i].Value, m[at-1].Value)
			first[p] = next[at-1]
		}
	}
	if left = slices.DeleteFunc(left, func(r Resource) bool { return empty(r.Value) }); len(left) == 0 {
		return nil
	}
	return left
}

// Intersect returns what both l and m have.
func (l List) Intersect(m List) List {
	if len(m) == 0 {
		return nil
	}
	return l.Minus(l.Minus(m))
}

// Contains reports whether l has all of m.
func (l List) Contains(m List) bool { return len(m.Minus(l)) == 0 }

// Equal reports whether l and m have the same, however it is ordered or split.
func (l List) Equal(m List) bool { return l.Contains(m) && m.Contains(l) }

// Filter returns the resources for which keep is true.
func (l List) Filter(keep func(Resource) bool) List {
	var kept List
	for _, r := range l {
		if keep(r) {
			kept = append(kept, r.clone())
		}
	}
	return kept
}

// Reserved returns all of l, merged, with each resource's reservations replaced
// by stack. With no stack, all of it is unreserved.
func (l List) Reserved(stack ...Reservation) List {
	moved := slices.Clone(l)
	for i := range moved {
		moved[i].Reservations = stack
	}
	return moved.Plus(nil)
}

// Scalar returns the total of a name over all roles. It leaves out disks with
// a source of their own, which a sandbox cannot use.
func (l List) Scalar(name string) float64 {
	var total float64
	for _, r := range l {
		if r.Name == name && r.Disk == nil && r.otherSource() == nil {
			total = rounded(total + rounded(r.Value.Scalar))
		}
	}
	return total
}

// String describes l for people. See [List.Flag] for text that Mesos reads.
func (l List) String() string {
	parts := make([]string, len(l))
	for i, r := range l {
		parts[i] = r.String()
	}
	return strings.Join(parts, "; ")
}

// Named returns the resources that have this name.
func (l List) Named(name string) List {
	return l.Filter(func(r Resource) bool { return r.Name == name })
}
