package attributes

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// FactPrefix names a host's fact in a selector, even where an attribute hides it.
const FactPrefix = "fact."

// MaxFacts is how many facts a host may have.
const MaxFacts = 64

// CheckFacts refuses too many facts, and any that could not be a Mesos attribute.
func CheckFacts(values map[string]string) error {
	if len(values) > MaxFacts {
		return fmt.Errorf("a host may have %d facts, not %d", MaxFacts, len(values))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := CheckFact(name, values[name]); err != nil {
			return err
		}
	}
	return nil
}

// CheckFact refuses a fact that could not be a Mesos attribute.
func CheckFact(name, value string) error {
	if bare, ok := strings.CutPrefix(name, FactPrefix); ok {
		return fmt.Errorf("%q is how selectors ask for the fact %q; leave %q out", name, bare, FactPrefix)
	}
	_, err := Patch{name: {value}}.Check()
	return err
}
