package rollout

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

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// DefaultSubclusterKey is the attribute that names a node's sub-cluster.
const DefaultSubclusterKey = "subcluster"

const (
	maxSubclusters = 5000
	maxSize        = 100_000
)

// A word is safe in every scheduler's syntax for a constraint.
var word = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func checkSubclusterName(name string) error {
	if !word.MatchString(name) {
		return errors.New("a name is up to 63 letters, digits and . _ -, and starts with a letter or a digit")
	}
	// Spark takes pool:1 to match pool:2, and Marathon reads 1.10 as 1.1.
	if v, err := attributes.ParseValue(name); err != nil || v.Kind != attributes.Text {
		return fmt.Errorf("to Mesos that name is a number, which schedulers do not match exactly; try %q", "q"+name)
	}
	return nil
}

// rules are a definition in the form in which it is used.
type rules struct {
	group fleet.Group
	layer fleet.Membership
	terms api.Options
	// limit is nil if only the fleet's budget applies.
	limit *fleet.Budget
}

// compile checks a definition.
func compile(key, name string, d api.Definition) (r rules, warnings []string, err error) {
	r.terms = api.Options{Tasks: cmp.Or(d.Tasks, restart.Wait), Deadline: d.Deadline, EvictAfter: d.EvictAfter}
	if d.RoleOnly {
		r.terms.Tasks = cmp.Or(d.Tasks, restart.Keep)
	}
	if d.MaxUnavailable != "" {
		r.limit = new(fleet.Budget)
		*r.limit, err = fleet.ParseBudget(d.MaxUnavailable)
	}
	var groupErr, layerErr error
	r.group, groupErr = groupOf(name, d)
	r.layer, warnings, layerErr = layerOf(key, name, d)
	_, policyErr := r.terms.Policy()
	if err = cmp.Or(checkSubclusterName(name), groupErr, layerErr, checkShare(d), policyErr, err); err != nil {
		return r, nil, fmt.Errorf("sub-cluster %q: %w", name, err)
	}
	return r, warnings, nil
}

func groupOf(name string, d api.Definition) (g fleet.Group, err error) {
	g = fleet.Group{Name: name, Spread: d.Spread, Weight: cmp.Or(d.Weight, 1), Role: d.Role, Reserves: d.Role != "" && !d.Static}
	switch named, elastic := d.Nodes != nil, d.Min != nil || d.Max != nil; {
	case named && (d.Size != nil || elastic), d.Size != nil && elastic:
		return g, errors.New("give only one of nodes, size, and min with max")
	case named && (d.Spread != "" || d.ReplaceAfter != ""):
		return g, errors.New("spread and replace_after have no effect on a list of nodes")
	case !elastic && (d.Target != "" || d.Cooldown != ""):
		return g, errors.New("target and cooldown have no effect without min and max")
	case named:
		g.Named, g.Nodes, g.Min, g.Max = true, d.Nodes, len(d.Nodes), len(d.Nodes)
	case d.Size != nil:
		g.Min, g.Max = int(*d.Size), int(*d.Size)
	case d.Max != nil:
		g.Min, g.Max = int(*cmp.Or(d.Min, new(api.Count))), int(*d.Max)
	default:
		return g, errors.New("give nodes, a size, or min and max")
	}
	switch g.Want = g.Min; {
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
	if g.ReplaceAfter, err = period("replace_after", cmp.Or(d.ReplaceAfter, "10m")); err != nil {
		return g, err
	}
	g.Cooldown, err = period("cooldown", cmp.Or(d.Cooldown, "5m"))
	return g, err
}

func period(name, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second {
		return 0, fmt.Errorf("%s is %q; want a duration such as 90s or 10m, of 1s at least", name, text)
	}
	return d, nil
}

func layerOf(key, name string, d api.Definition) (m fleet.Membership, warnings []string, err error) {
	m = fleet.Membership{Subcluster: name, Attributes: attributes.Patch{}}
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
		m.Role = &restart.Role{Name: d.Role, Static: d.Static}
	}
	warnings, err = restart.Target{Attributes: m.Attributes, Role: m.Role}.Check()
	return m, warnings, err
}

func checkShare(d api.Definition) error {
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

// tidy returns d in the form in which it is stored and compared.
func tidy(d api.Definition) api.Definition {
	if len(d.Nodes) > 0 {
		d.Nodes = slices.Compact(slices.Sorted(slices.Values(d.Nodes)))
	} else if d.Sizing != (api.Sizing{}) {
		d.Nodes = nil
	}
	return d
}

// checkTogether refuses definitions that contradict each other.
func checkTogether(all map[string]*subcluster) error {
	if len(all) > maxSubclusters {
		return fmt.Errorf("that makes %d sub-clusters, and the limit is %d", len(all), maxSubclusters)
	}
	namedBy, sharedBy := map[string]string{}, map[string]*subcluster{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		c := all[name]
		for _, node := range c.group.Nodes {
			if other, taken := namedBy[node]; taken {
				return fmt.Errorf("%s is named by both %q and %q, and a node is in one sub-cluster at most", node, other, name)
			}
			namedBy[node] = name
		}
		if s, ok := c.share(); ok {
			if other := sharedBy[c.Definition.Role]; other != nil {
				if theirs, _ := other.share(); !s.equal(theirs) {
					return fmt.Errorf("%q and %q differ on the quota or weight of role %q; give those in one of them only", other.Name, name, c.Definition.Role)
				}
			}
			sharedBy[c.Definition.Role] = c
		}
	}
	return nil
}
