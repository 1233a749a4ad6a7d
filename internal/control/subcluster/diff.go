package subcluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// describeChange returns "" if there is none.
func describeChange(old, next *fleet.Definition) string {
	switch {
	case state.Digest(old) == state.Digest(next):
		return ""
	case old == nil:
		return "create"
	case next == nil:
		return "delete"
	}
	resized := *old
	resized.Size, resized.Min, resized.Max = next.Size, next.Min, next.Max
	if state.Digest(&resized) == state.Digest(next) {
		return "resize"
	}
	return "change"
}

// describeDifference says in a line how two definitions of a sub-cluster differ, by the keys of the file.
func describeDifference(name string, old, next *fleet.Definition) string {
	if next == nil {
		return name + " is deleted"
	}
	before, after := fieldsOf(old), fieldsOf(next)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	var parts []string
	for _, key := range slices.Compact(keys) {
		switch {
		case old != nil && old.Nodes != nil && next.Nodes != nil && key == "nodes":
			if edits := slices.Concat(marked("+", next.Nodes, old.Nodes), marked("-", old.Nodes, next.Nodes)); edits != nil {
				parts = append(parts, "nodes "+api.ListSome(edits))
			}
		case old == nil:
			parts = append(parts, key+" "+after[key])
		case before[key] != after[key]:
			parts = append(parts, fmt.Sprintf("%s %s -> %s", key, cmp.Or(before[key], "none"), cmp.Or(after[key], "none")))
		}
	}
	if old == nil {
		name += " is created"
	}
	return name + ": " + strings.Join(parts, "; ")
}

// fieldsOf returns the values that d, which may be nil, gives, under keys such as quota.limits.cpus.
func fieldsOf(d *fleet.Definition) map[string]string {
	data, _ := json.Marshal(d) // it has been checked
	fields := map[string]string{}
	flatten(fields, "", data)
	if d != nil && d.Nodes != nil {
		fields["nodes"] = "[" + api.ListSome(d.Nodes) + "]"
	}
	return fields
}

// marked returns, each behind a mark, those of nodes that a sorted list lacks.
func marked(mark string, nodes, list []string) (words []string) {
	for _, node := range nodes {
		if _, listed := slices.BinarySearch(list, node); !listed {
			words = append(words, mark+node)
		}
	}
	return words
}

// flatten adds a JSON value to fields, or if that is an object, each of its values.
func flatten(fields map[string]string, key string, value json.RawMessage) {
	var object map[string]json.RawMessage
	var text string
	switch {
	case json.Unmarshal(value, &object) == nil:
		for name, inner := range object {
			flatten(fields, strings.TrimPrefix(key+"."+name, "."), inner)
		}
	case json.Unmarshal(value, &text) != nil:
		fields[key] = string(value)
	case text == "" || text == "none":
		fields[key] = strconv.Quote(text) // unlike a key that is left out
	default:
		fields[key] = text
	}
}
