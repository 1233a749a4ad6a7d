package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
)

// Differences lists, in order, the managed attributes that an agent has otherwise than s says.
func (s Spec) Differences(agent attributes.List) (differences []string) {
	if len(s.Attributes)+len(s.Membership.Attributes)+len(s.Facts) == 0 {
		return nil
	}
	for name, want := range s.managed() {
		if has := agent.Values(name); !sameValues(has, want) {
			differences = append(differences, fmt.Sprintf("Mesos has %s, and attrctl's record %s", setting(name, has), setting(name, want)))
		}
	}
	slices.Sort(differences)
	return differences
}

// sameValues compares as Mesos does, to which 1.10 is 1.1.
func sameValues(has, want []string) bool {
	return slices.EqualFunc(has, want, func(has, want string) bool {
		if has == want {
			return true
		}
		value, err := attributes.ParseValue(want)
		return err == nil && value.String() == has
	})
}

func setting(name string, values []string) string {
	if len(values) == 0 {
		return "no " + name
	}
	return name + "=" + strings.Join(values, ",")
}

// UnrecordedRole returns the role for which attrctl has reserved some of total, if s knows of no role at all.
func (s Spec) UnrecordedRole(total resources.List) (role string) {
	for _, r := range total {
		if s.Role == nil && plan.Ours(r) && !plan.Parked(r) {
			role = cmp.Or(role, r.Role())
		}
	}
	return role
}
