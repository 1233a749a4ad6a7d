package fleet

import (
	"iter"

	"github.com/attrctl/attrctl/attributes"
)

// An Index finds the nodes that a selector may match. Trying every node costs
// a cache miss for each attribute of the fleet.
type Index[N comparable] map[string]map[valueKey]*bucket[N]

// Values that are spelt alike are equal, but not the other way round.
type valueKey struct {
	kind attributes.Kind
	text string
}

func keyOf(v attributes.Value) valueKey { return valueKey{v.Kind, v.String()} }

// A bucket holds the nodes that have one attribute.
type bucket[N comparable] struct {
	attribute attributes.List
	nodes     map[N]struct{}
}

// Add files a node under its attributes.
func (x Index[N]) Add(node N, attrs attributes.List) {
	for _, a := range attrs {
		if x[a.Name] == nil {
			x[a.Name] = map[valueKey]*bucket[N]{}
		}
		values, value := x[a.Name], keyOf(a.Value)
		if values[value] == nil {
			values[value] = &bucket[N]{attributes.List{a}, map[N]struct{}{}}
		}
		values[value].nodes[node] = struct{}{}
	}
}

// Remove takes the attributes that Add was given.
func (x Index[N]) Remove(node N, attrs attributes.List) {
	for _, a := range attrs {
		values, value := x[a.Name], keyOf(a.Value)
		if b := values[value]; b != nil {
			if delete(b.nodes, node); len(b.nodes) == 0 {
				delete(values, value)
			}
		}
		if len(values) == 0 {
			delete(x, a.Name)
		}
	}
}

// Narrow yields the nodes that meet the selector's narrowest term, some perhaps
// twice. It yields all if no term needs a node to have anything.
func (x Index[N]) Narrow(s attributes.Selector, all iter.Seq[N]) iter.Seq[N] {
	var narrowest []*bucket[N]
	fewest := -1
	for name, term := range s.Terms() {
		if term.Matches(nil) {
			continue
		}
		var meeting []*bucket[N]
		count := 0
		for _, b := range x[name] {
			if term.Matches(b.attribute) {
				meeting, count = append(meeting, b), count+len(b.nodes)
			}
		}
		if fewest < 0 || count < fewest {
			narrowest, fewest = meeting, count
		}
	}
	if fewest < 0 {
		return all
	}
	return func(yield func(N) bool) {
		for _, b := range narrowest {
			for node := range b.nodes {
				if !yield(node) {
					return
				}
			}
		}
	}
}
