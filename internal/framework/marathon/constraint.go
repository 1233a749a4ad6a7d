package marathon

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/framework"
)

// A constraint is one rule on where a service's instances go.
type constraint struct {
	Field           string `json:"fieldName"`
	Operator, Value string
	// pattern is that of LIKE or UNLIKE, if Go reads it as Java does.
	pattern *regexp.Regexp
}

func (c constraint) compiled() constraint {
	if c.Operator == "LIKE" || c.Operator == "UNLIKE" {
		c.pattern = compileJava(c.Value)
	}
	return c
}

func (c constraint) String() string {
	return strings.TrimSuffix(c.Field+":"+c.Operator+":"+c.Value, ":")
}

// A site is an agent as constraints see it. Its region and zone are empty if they are not known.
type site struct {
	hostname, region, zone string
	attributes             attributes.List
}

// read returns the value that c goes by, or "" if s has none.
func (c constraint) read(s site) string {
	switch c.Field {
	case "hostname", "@hostname":
		return s.hostname
	case "@region":
		return s.region
	case "@zone":
		return s.zone
	}
	i := slices.IndexFunc(s.attributes, func(a attributes.Attribute) bool { return a.Name == c.Field })
	switch {
	case i < 0:
		return ""
	case s.attributes[i].Value.Kind == attributes.Scalar:
		return formatScalar(s.attributes[i].Value.Scalar)
	}
	return s.attributes[i].Value.String()
}

func (c constraint) readsDomain() bool { return c.Field == "@region" || c.Field == "@zone" }

func (c constraint) readsAttribute() bool {
	return !c.readsDomain() && c.Field != "hostname" && c.Field != "@hostname"
}

// compares reports whether c depends on where the other instances are.
func (c constraint) compares() bool {
	return slices.Contains([]string{"UNIQUE", "MAX_PER", "GROUP_BY"}, c.Operator) || c.Operator == "CLUSTER" && c.Value == ""
}

// formatScalar is Java's DecimalFormat("0.###").
func formatScalar(f float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(f, 'f', 3, 64), "0"), ".")
}

var plainNumber = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

// A placement is what a constraint that compares is held against.
type placement struct {
	// values has that of each instance.
	values []string
	// count is how many instances the service is to have.
	count int
	// exactGroups is true after Marathon 1.10.26, where GROUP_BY n means no more than n groups.
	exactGroups bool
}

// admits says whether Marathon would launch one more instance where c reads value.
func (c constraint) admits(value string, p placement) framework.Answer {
	if value == "" {
		return answer(c.Operator == "UNLIKE")
	}
	groups := map[string]int{}
	for _, v := range p.values {
		groups[v]++
	}
	switch c.Operator {
	case "IS":
		if f, err := strconv.ParseFloat(c.Value, 64); err == nil && plainNumber.MatchString(c.Value) {
			return answer(value == formatScalar(f))
		}
		return answer(value == c.Value)
	case "CLUSTER":
		if c.Value != "" {
			return answer(value == c.Value)
		}
		if groups[value] == 0 || len(groups) == 1 {
			return answer(groups[value] == len(p.values))
		}
		return framework.Unknown // it depends on which instance Marathon has first
	case "LIKE", "UNLIKE":
		return c.matches(value)
	case "UNIQUE":
		return answer(groups[value] == 0)
	case "MAX_PER":
		if most, err := strconv.Atoi(c.Value); err == nil {
			return answer(groups[value] == 0 || groups[value] < most)
		}
	case "GROUP_BY":
		return c.admitsToGroup(value, groups, p)
	}
	return framework.Unknown
}

func (c constraint) matches(value string) framework.Answer {
	switch {
	case c.Value == "":
		return framework.No
	case c.pattern == nil || !isPlainASCII(value):
		return framework.Unknown
	}
	return answer(c.pattern.MatchString(value) == (c.Operator == "LIKE"))
}

func (c constraint) admitsToGroup(value string, groups map[string]int, p placement) framework.Answer {
	wanted, _ := strconv.Atoi(c.Value) // Marathon too takes anything else for 0
	if c.Value == "inf" {
		wanted = math.MaxInt32
	}
	if p.exactGroups && wanted > 0 {
		return answer(hasExactShare(value, groups, wanted, p.count))
	}
	smallest := math.MaxInt
	for _, size := range groups {
		smallest = min(smallest, size)
	}
	return answer(groups[value] == 0 || len(groups) >= wanted && groups[value] == smallest)
}

// hasExactShare reports whether a group may grow, when count instances are dealt out to so many groups.
func hasExactShare(value string, groups map[string]int, wanted, count int) bool {
	if groups[value] == 0 {
		return len(groups) < wanted
	}
	each, remainder := count/wanted, count%wanted
	for _, size := range groups {
		remainder -= max(size-each, 0)
	}
	return groups[value] < each || groups[value] == each && remainder > 0
}

// perHost returns how many instances c lets one host have, or 0 for any number.
func (c constraint) perHost() int {
	switch c.Operator {
	case "UNIQUE":
		return 1
	case "MAX_PER":
		most, _ := strconv.Atoi(c.Value)
		return max(most, 0)
	}
	return 0
}

// both is "and", where either side may be unknown.
func both(a, b framework.Answer) framework.Answer {
	if a == framework.No || b == framework.No {
		return framework.No
	}
	return agreed(a, b)
}

// agreed returns the answer that two readings share, or Unknown.
func agreed(a, b framework.Answer) framework.Answer {
	if a != b {
		return framework.Unknown
	}
	return a
}

// groupsExactly reports whether a version of Marathon is later than 1.10.26.
func groupsExactly(version string) bool {
	var numbers [3]int
	for i, word := range strings.SplitN(strings.TrimPrefix(version, "v"), ".", len(numbers)) {
		word, _, _ = strings.Cut(word, "-")
		numbers[i], _ = strconv.Atoi(word)
	}
	return cmp.Or(numbers[0]-1, numbers[1]-10, numbers[2]-26) > 0
}
