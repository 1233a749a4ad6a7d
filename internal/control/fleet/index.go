package fleet

import (
	"iter"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
)

// An Index finds the nodes that a selector may match, by the names and values of their
// attributes. Trying each of 10,000 nodes costs some 15 ms in cache misses.
type Index[N comparable] map[string]map[valueKey]bucket[N]

// Values that are spelt alike are equal, but not the other way round.
type valueKey struct {
	kind attributes.Kind
	text string
}

// A bucket holds the nodes that have one attribute.
type bucket[N comparable] struct {
	attribute attributes.List
	nodes     map[N]bool
}

// Replace files a node under its attributes, in the place of those that it had.
func (x Index[N]) Replace(node N, old, next attributes.List) {
	for _, a := range old {
		key := valueKey{a.Value.Kind, a.Value.String()}
		delete(x[a.Name][key].nodes, node)
		if len(x[a.Name][key].nodes) == 0 {
			delete(x[a.Name], key)
		}
		if len(x[a.Name]) == 0 {
			delete(x, a.Name)
		}
	}
	for _, a := range next {
		key := valueKey{a.Value.Kind, a.Value.String()}
		if x[a.Name] == nil {
			x[a.Name] = map[valueKey]bucket[N]{}
		}
		if x[a.Name][key].nodes == nil {
			x[a.Name][key] = bucket[N]{attributes.List{a}, map[N]bool{}}
		}
		x[a.Name][key].nodes[node] = true
	}
}

// Narrow returns the nodes that meet the selector's narrowest term, some perhaps
// twice. It returns all if no term needs a node to have anything.
func (x Index[N]) Narrow(s attributes.Selector, all iter.Seq[N]) iter.Seq[N] {
	fewest := -1
	for name, term := range s.Terms() {
		if term.Matches(nil) {
			continue
		}
		var meeting []N
		for _, b := range x[name] {
			if term.Matches(b.attribute) {
				meeting = slices.AppendSeq(meeting, maps.Keys(b.nodes))
			}
		}
		if fewest < 0 || len(meeting) < fewest {
			all, fewest = slices.Values(meeting), len(meeting)
		}
	}
	return all
}
