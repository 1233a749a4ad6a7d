package fleet

import (
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
)

// FactPrefix names a fact in a selector even where an attribute hides it.
const FactPrefix = "fact."

// Selectable returns what a selector sees of a node: its agent's attributes,
// and its host's facts. An attribute hides a fact of the same name.
func Selectable(agent attributes.List, facts map[string]string) attributes.List {
	all := append(make(attributes.List, 0, len(agent)+2*len(facts)), agent...)
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		value, err := attributes.ParseValue(facts[name])
		if err != nil {
			continue
		}
		all = append(all, attributes.Attribute{Name: FactPrefix + name, Value: value})
		if !slices.ContainsFunc(agent, func(a attributes.Attribute) bool { return a.Name == name }) {
			all = append(all, attributes.Attribute{Name: name, Value: value})
		}
	}
	return all
}
