package spark

import (
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/framework"
)

const maxConstraintsLength = 16 << 10

// constraints are those of spark.mesos.constraints, all of which must hold.
type constraints []constraint

// A constraint with no values asks only that the attribute is there.
type constraint struct {
	name   string
	values []string
}

// parseConstraints reads a:x,y;b: as Spark does, which trims around a semicolon and nowhere else.
func parseConstraints(text string) (all constraints, ok bool) {
	if text == "" || len(text) > maxConstraintsLength {
		return nil, text == ""
	}
	for term := range strings.SplitSeq(text, ";") {
		name, values, found := strings.Cut(strings.TrimSpace(term), ":")
		if !found || strings.Contains(values, ":") {
			return nil, false
		}
		c := constraint{name: name}
		if values = strings.TrimRight(values, ","); values != "" {
			c.values = strings.Split(values, ",")
		}
		all = append(all, c)
	}
	return all, true
}

func (all constraints) allow(h framework.Host) framework.Answer {
	for _, c := range all {
		if !c.holds(h.Attributes) {
			return framework.No
		}
	}
	return framework.Yes
}

// read implements [framework.Demand.Reads].
func (all constraints) read(list attributes.List) (read, refused bool) {
	for _, c := range all {
		if len(list.Values(c.name)) > 0 {
			read, refused = true, refused || !c.holds(list)
		}
	}
	return read, refused
}

// holds goes by the last attribute of the name.
func (c constraint) holds(list attributes.List) bool {
	for _, a := range slices.Backward(list) {
		if a.Name == c.name {
			return len(c.values) == 0 || c.matches(a.Value)
		}
	}
	return false
}

// matches is false of ranges, which Spark cannot compare.
func (c constraint) matches(v attributes.Value) bool {
	if v.Kind != attributes.Scalar {
		return v.Kind == attributes.Text && slices.Contains(c.values, v.Text)
	}
	enough := false
	for _, text := range c.values {
		least, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil {
			return false // Spark throws, and launches nothing
		}
		enough = enough || least <= v.Scalar
	}
	return enough
}

func (all constraints) String() string {
	var terms []string
	for _, c := range all {
		terms = append(terms, c.name+":"+strings.Join(c.values, ","))
	}
	return strings.Join(terms, ";")
}
