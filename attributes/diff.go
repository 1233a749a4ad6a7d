package attributes

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Difference is a name whose values change. Old is empty for a name that is
// added, and New for one that is removed.
type Difference struct {
	Name string   `json:"name" doc:"The attribute's name."`
	Old  []string `json:"old,omitempty" doc:"Its values before. There are none if it is added."`
	New  []string `json:"new,omitempty" doc:"Its values afterwards. There are none if it is removed."`
}

// Diff lists what changes between two lists, sorted by name. It is empty
// exactly when they are Equal.
func Diff(from, to List) []Difference {
	if from.Equal(to) {
		return nil
	}
	before, after := from.byName(), to.byName()
	var diffs []Difference
	for _, name := range slices.Sorted(maps.Keys(slices.Concat(from, to).byName())) {
		if !before[name].Equal(after[name]) {
			diffs = append(diffs, Difference{name, before[name].Values(name), after[name].Values(name)})
		}
	}
	return diffs
}

// String returns "rack: a -> b", "+ssd=true" or "-old", safe to show in a terminal.
func (d Difference) String() string {
	switch name := show(d.Name); {
	case len(d.New) == 0:
		return "-" + name
	case len(d.Old) == 0:
		return "+" + name + "=" + show(d.New...)
	default:
		return name + ": " + show(d.Old...) + " -> " + show(d.New...)
	}
}

// show joins texts with commas, and quotes the result if some of it could not be seen.
func show(texts ...string) string {
	s := strings.Join(texts, ",")
	if strings.ContainsFunc(s, func(c rune) bool { return c == ' ' || c == '\uFFFD' || !strconv.IsPrint(c) }) {
		return strconv.Quote(s)
	}
	return s
}
