package resources

import (
	"cmp"
	"math"
	"slices"

	"github.com/attrctl/attrctl/attributes"
)

// rounded keeps three decimals, as Mesos does, so that 0.1 + 0.2 is 0.3.
func rounded(f float64) float64 {
	if f >= 1<<42 {
		return f // a float64 this large cannot hold every thousandth
	}
	return math.Round(f*1000) / 1000
}

func empty(v attributes.Value) bool {
	return rounded(v.Scalar) <= 0 && len(v.Ranges) == 0 && len(v.Set) == 0
}

// normalized returns a copy of v that is rounded, sorted and free of overlaps.
func normalized(v attributes.Value) attributes.Value {
	n := attributes.Value{Kind: v.Kind, Scalar: rounded(v.Scalar)}
	if len(v.Set) == 0 && len(v.Ranges) <= 1 { // nearly all, and sorting allocates
		n.Ranges = append(n.Ranges, v.Ranges...)
		return n
	}
	n.Set = slices.Compact(slices.Sorted(slices.Values(v.Set)))
	byBegin := func(a, b attributes.Range) int { return cmp.Compare(a.Begin, b.Begin) }
	for _, r := range slices.SortedFunc(slices.Values(v.Ranges), byBegin) {
		if i := len(n.Ranges) - 1; i >= 0 && (r.Begin == 0 || r.Begin-1 <= n.Ranges[i].End) {
			n.Ranges[i].End = max(n.Ranges[i].End, r.End)
		} else {
			n.Ranges = append(n.Ranges, r)
		}
	}
	return n
}

// add grows v by w, and leaves it to be normalized.
func add(v *attributes.Value, w attributes.Value) {
	v.Scalar = rounded(v.Scalar) + rounded(w.Scalar)
	v.Ranges = append(v.Ranges, w.Ranges...)
	v.Set = append(v.Set, w.Set...)
}

// subtract takes w out of v. Both must be normalized, and v stays so.
func subtract(v *attributes.Value, w attributes.Value) {
	v.Scalar = max(0, rounded(v.Scalar-w.Scalar))
	v.Ranges = subtractRanges(v.Ranges, w.Ranges)
	v.Set = slices.DeleteFunc(v.Set, func(item string) bool {
		_, found := slices.BinarySearch(w.Set, item)
		return found
	})
}

// subtractRanges overwrites from.
func subtractRanges(from, holes []attributes.Range) []attributes.Range {
	var left []attributes.Range
	for len(from) > 0 && len(holes) > 0 {
		r, hole := from[0], holes[0]
		if hole.End < r.Begin {
			holes = holes[1:]
			continue
		}
		if r.Begin < hole.Begin {
			left = append(left, attributes.Range{Begin: r.Begin, End: min(r.End, hole.Begin-1)})
		}
		if hole.End < r.End {
			from[0].Begin = hole.End + 1
		} else {
			from = from[1:]
		}
	}
	return append(left, from...)
}
