// Package attributes reads, compares, changes and selects on the attributes of
// a Mesos agent. It follows Mesos's own parser, oddities included, because an
// agent will not start if its flags and its checkpoint differ in one value's
// type. It does no I/O.
package attributes

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An Attribute is a name and a value that an agent shows to frameworks.
type Attribute struct {
	Name  string
	Value Value
}

// A List is an agent's attributes in order. Names may repeat.
type List []Attribute

// Parse reads the value of an agent's --attributes flag: name:value pairs
// separated by semicolons or newlines. Mesos trims nothing, so a space beside
// a name and a carriage return after a value are part of them.
func Parse(s string) (List, error) {
	var l List
	for _, pair := range tokenize(s, ";\n") {
		name, value, ok := strings.Cut(pair, ":")
		if !ok {
			return nil, fmt.Errorf("attribute %q has no ':'; write it as name:value", pair)
		}
		a, err := parseAttribute(name, value)
		if err != nil {
			return nil, err
		}
		l = append(l, a)
	}
	return l, nil
}

func parseAttribute(name, value string) (Attribute, error) {
	v, err := ParseValue(value)
	switch {
	case name == "":
		err = fmt.Errorf("the value %q needs a name", value)
	case strings.ContainsAny(name, ":;\n"):
		err = errors.New("a name cannot hold ':', ';' or a newline, which Mesos reads as separators")
	case strings.ContainsAny(value, ";\n"):
		err = fmt.Errorf("%q holds a ';' or a newline, which would start another attribute", value)
	case v.Kind == Set:
		err = fmt.Errorf("%q is a set, which Mesos rejects in an attribute; drop the braces", value)
	}
	if err != nil {
		return Attribute{}, fmt.Errorf("attribute %q: %w", name, err)
	}
	return Attribute{name, v}, nil
}

// String returns l as a value for the --attributes flag.
func (l List) String() string {
	pairs := make([]string, len(l))
	for i, a := range l {
		pairs[i] = a.Name + ":" + a.Value.String()
	}
	return strings.Join(pairs, ";")
}

// MarshalText returns what [List.String] does.
func (l List) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads what [Parse] does.
func (l *List) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err != nil {
		return err
	}
	*l = parsed
	return nil
}

// Equal compares as an agent compares its flags with its checkpoint: the lists
// are as long as each other and hold the same attributes, in any order.
func (l List) Equal(m List) bool {
	same := func(a, b Attribute) bool { return a.Name == b.Name && a.Value.identity() == b.Value.identity() }
	return slices.EqualFunc(l, m, same) || len(l) == len(m) && maps.Equal(l.members(), m.members())
}

type member struct {
	name  string
	value identity
}

func (l List) members() map[member]bool {
	set := make(map[member]bool, len(l))
	for _, a := range l {
		set[member{a.Name, a.Value.identity()}] = true
	}
	return set
}

// Values returns the printed values of a name, in order.
func (l List) Values(name string) []string {
	var values []string
	for _, a := range l {
		if a.Name == name {
			values = append(values, a.Value.String())
		}
	}
	return values
}

// Map returns each name's printed value, with those of a repeated name joined
// by commas. It is never nil.
func (l List) Map() map[string]string {
	m := make(map[string]string, len(l))
	for _, a := range l {
		text := a.Value.String()
		if earlier, repeated := m[a.Name]; repeated {
			text = earlier + "," + text
		}
		m[a.Name] = text
	}
	return m
}

func (l List) byName() map[string]List {
	groups := make(map[string]List, len(l))
	for _, a := range l {
		groups[a.Name] = append(groups[a.Name], a)
	}
	return groups
}
