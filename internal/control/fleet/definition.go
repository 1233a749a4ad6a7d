package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/operation"
)

const (
	// DefaultSubclusterKey is the attribute that names a node's sub-cluster.
	DefaultSubclusterKey = "subcluster"
	// MaxNodes is how many nodes may be enrolled.
	MaxNodes = 20_000

	maxSize = 100_000
)

// A Definition is what a sub-cluster should be. It is stored, and so are digests of
// its JSON: the order of the fields is part of the format.
type Definition struct {
	From           string            `json:"from,omitempty"`
	Nodes          []string          `json:"nodes,omitzero"`
	Size           *int              `json:"size,omitempty"`
	Min            *int              `json:"min,omitempty"`
	Max            *int              `json:"max,omitempty"`
	All            bool              `json:"all,omitempty"`
	Spread         string            `json:"spread,omitempty"`
	Attributes     map[string]string `json:"attributes,omitempty"`
	Role           string            `json:"role,omitempty"`
	RoleOnly       bool              `json:"role_only,omitempty"`
	Static         bool              `json:"static,omitempty"`
	Quota          Quota             `json:"quota,omitzero"`
	Weight         float64           `json:"weight,omitempty"`
	Tasks          change.Action     `json:"tasks,omitempty"`
	Deadline       string            `json:"deadline,omitempty"`
	EvictAfter     string            `json:"evict_after,omitempty"`
	MaxUnavailable string            `json:"max_unavailable,omitempty"`
	ReplaceAfter   string            `json:"replace_after,omitempty"`
	Target         string            `json:"target,omitempty"`
	Cooldown       string            `json:"cooldown,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
}

// A Quota is a role's quota in Mesos, by the names of resources.
type Quota struct {
	Guarantees map[string]float64 `json:"guarantees,omitempty"`
	Limits     map[string]float64 `json:"limits,omitempty"`
}

// IsZero reports whether q is Mesos's default: no guarantee and no limit.
func (q Quota) IsZero() bool { return len(q.Guarantees)+len(q.Limits) == 0 }

// Rules are a definition in the form in which it is used.
type Rules struct {
	Group  Group
	Layer  Membership
	Policy operation.Options
	// Limit is nil if only the fleet's budget applies.
	Limit *Budget
}

var word = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// IsWord reports whether a name is safe in every scheduler's syntax for a constraint.
func IsWord(name string) bool { return word.MatchString(name) }

// ParsePeriod reads a duration of a second or more. name is for the error.
func ParsePeriod(name, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second {
		return 0, fmt.Errorf("%s is %q; want a duration such as 90s or 10m, of 1s at least", name, text)
	}
	return d, nil
}

// Normalized returns d in the form in which it is stored and compared.
func (d Definition) Normalized() Definition {
	if len(d.Nodes) > 0 {
		d.Nodes = slices.Compact(slices.Sorted(slices.Values(d.Nodes)))
	} else if cmp.Or(d.Size, d.Min, d.Max) != nil || d.All {
		d.Nodes = nil
	}
	return d
}

// Compile checks the definition of a sub-cluster whose name goes in the attribute key.
func (d Definition) Compile(key, name string) (r Rules, warnings []string, err error) {
	r.Policy = operation.Options{Tasks: cmp.Or(d.Tasks, change.Wait), Deadline: d.Deadline, EvictAfter: d.EvictAfter}
	if d.RoleOnly {
		r.Policy.Tasks = cmp.Or(d.Tasks, change.Keep)
	}
	var groupErr, layerErr, limitErr error
	if d.MaxUnavailable != "" {
		r.Limit = new(Budget)
		*r.Limit, limitErr = ParseBudget(d.MaxUnavailable)
	}
	r.Group, groupErr = d.group(name)
	r.Layer, warnings, layerErr = d.layer(key, name)
	_, policyErr := r.Policy.Policy()
	if err := cmp.Or(checkName(name), groupErr, layerErr, d.checkQuota(), d.checkLabels(), policyErr, limitErr); err != nil {
		return r, nil, fmt.Errorf("sub-cluster %q: %w", name, err)
	}
	return r, warnings, nil
}

func checkName(name string) error {
	if !IsWord(name) {
		return errors.New("a name is up to 63 letters, digits and . _ -, and starts with a letter or a digit")
	}
	// Spark takes pool:1 to match pool:2, and Marathon reads 1.10 as 1.1.
	if v, err := attributes.ParseValue(name); err != nil || v.Kind != attributes.Text {
		return fmt.Errorf("to Mesos that name is a number, which schedulers do not match exactly; try %q", "q"+name)
	}
	return nil
}

func (d Definition) group(name string) (g Group, err error) {
	g = Group{Name: name, Spread: d.Spread, Weight: cmp.Or(d.Weight, 1), Role: d.Role, Reserves: d.Role != "" && !d.Static}
	g.All, g.Restarts = d.All, !d.RoleOnly || d.Static
	switch named, elastic := d.Nodes != nil, d.Min != nil || d.Max != nil; {
	case named && (d.Size != nil || elastic), d.Size != nil && elastic, d.All && (named || d.Size != nil || elastic):
		return g, errors.New("give only one of nodes, size, all, and min with max")
	case (named || d.All) && (d.Spread != "" || d.ReplaceAfter != ""):
		return g, errors.New("spread and replace_after have no effect on a list of nodes, or with all")
	case !elastic && (d.Target != "" || d.Cooldown != ""):
		return g, errors.New("target and cooldown have no effect without min and max")
	case named:
		g.Named, g.Nodes = true, d.Nodes
		g.Min, g.Max = len(d.Nodes), len(d.Nodes)
	case d.All:
		g.Max = maxSize
	case d.Size != nil:
		g.Min, g.Max = *d.Size, *d.Size
	case d.Max != nil:
		g.Min, g.Max = *cmp.Or(d.Min, new(0)), *d.Max
	default:
		return g, errors.New("give nodes, a size, or min and max, or set all")
	}
	g.Want = g.Min
	switch {
	case min(g.Min, g.Max) < 0 || g.Max > maxSize:
		return g, fmt.Errorf("a size is from 0 to %d", maxSize)
	case g.Min > g.Max:
		return g, fmt.Errorf("min (%d) is above max (%d)", g.Min, g.Max)
	}
	if g.From, err = attributes.ParseSelector(d.From); err != nil {
		return g, fmt.Errorf("from: %w", err)
	}
	if _, err := (attributes.Patch{d.Spread: {"a"}}).Check(); d.Spread != "" && err != nil {
		return g, fmt.Errorf("spread: %w", err)
	}
	digits, isPercent := strings.CutSuffix(cmp.Or(d.Target, "80%"), "%")
	percent, err := strconv.Atoi(digits)
	if err != nil || !isPercent || percent < 1 || percent > 100 {
		return g, fmt.Errorf("target is %q; want a percentage such as 80%%", d.Target)
	}
	g.Target = float64(percent) / 100
	if g.ReplaceAfter, err = ParsePeriod("replace_after", cmp.Or(d.ReplaceAfter, "10m")); err != nil {
		return g, err
	}
	g.Cooldown, err = ParsePeriod("cooldown", cmp.Or(d.Cooldown, "5m"))
	return g, err
}

func (d Definition) layer(key, name string) (m Membership, warnings []string, err error) {
	m = Membership{Subcluster: name, Attributes: attributes.Patch{}}
	for attr, value := range d.Attributes {
		m.Attributes[attr] = []string{value}
	}
	switch {
	case m.Attributes[key] != nil:
		return m, nil, fmt.Errorf("attribute %q is set to the sub-cluster's name; leave it out", key)
	case d.Role == "*":
		return m, nil, errors.New(`role "*" reserves nothing; leave it out`)
	case d.Role == "" && (d.RoleOnly || d.Static):
		return m, nil, errors.New("role_only and static need a role")
	case d.RoleOnly && len(d.Attributes) > 0:
		return m, nil, errors.New("role_only sets no attributes; leave one of the two out")
	case !d.RoleOnly:
		m.Attributes[key] = []string{name}
	}
	if d.Role != "" {
		m.Role = &change.Role{Name: d.Role, Static: d.Static}
	}
	warnings, err = change.Target{Attributes: m.Attributes, Role: m.Role}.Check()
	return m, warnings, err
}

func (d Definition) checkQuota() error {
	// Mesos keeps a scalar in thousandths, in 64 bits.
	usable := func(v float64) bool { return v >= 0 && v <= math.MaxInt64/1e4 }
	switch {
	case !usable(d.Weight):
		return fmt.Errorf("weight is %g; want a number above 0", d.Weight)
	case d.Quota.IsZero():
		return nil
	case d.Role == "":
		return errors.New("a quota needs a role")
	case strings.Contains(d.Role, "/"):
		return fmt.Errorf("there can be no quota on %q: Mesos has them for top-level roles only", d.Role)
	}
	for _, amounts := range []map[string]float64{d.Quota.Guarantees, d.Quota.Limits} {
		for _, name := range slices.Sorted(maps.Keys(amounts)) {
			if limit, limited := d.Quota.Limits[name]; !usable(amounts[name]) || limited && amounts[name] > limit {
				return fmt.Errorf("quota: %s is %g; want 0 or more, and no guarantee above its limit", name, amounts[name])
			}
		}
	}
	return nil
}

func (d Definition) checkLabels() error {
	const most, longest = 32, 255
	if len(d.Labels) > most {
		return fmt.Errorf("there are %d labels, and the limit is %d", len(d.Labels), most)
	}
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		if !IsWord(key) {
			return fmt.Errorf("label %q: a key is up to 63 letters, digits and . _ -, and starts with a letter or a digit", key)
		}
		if value := d.Labels[key]; len(value) > longest || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("label %q: a value is one line of up to %d bytes", key, longest)
		}
	}
	return nil
}
