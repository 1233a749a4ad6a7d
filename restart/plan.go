package restart

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// Plan says what it takes to bring a node from current to desired. It does no
// I/O. An error is a refusal.
func Plan(current, desired State, load Load, policy Policy) (Change, error) {
	if err := policy.Check(); err != nil {
		return Change{}, err
	}
	c := differences(current, desired)
	if c.Method == None && desired.Vacant && len(load.Live())+len(load.Executors) > 0 {
		c.Method = Offers
	}
	if c.Method == None {
		return c, nil
	}

	s := newStakes(c, current, desired, load)
	var inTheWay []Affected
	for _, h := range holders(load) {
		reason, cost := s.judge(h, policy)
		a := Affected{ID: h.id, Framework: h.framework.Name, Executor: h.executor, Reason: reason, Action: Wait}
		switch {
		case cost == unaffected:
			continue
		case cost == prohibitive && !policy.clears():
			inTheWay = append(inTheWay, a)
		case cost == tolerable && policy.Tasks == Keep:
			a.Action = Keep
		case cost != passing && policy.Tasks == Evict:
			a.Action = Evict
		}
		c.Tasks = append(c.Tasks, a)
	}
	if len(inTheWay) > 0 {
		return c, fmt.Errorf("%s; pass --tasks wait or --tasks evict to clear the node first", describe(inTheWay))
	}
	if c.Evicts() {
		c.Tasks = evictAll(c.with(Evict), load)
	}
	if c.Method == Offers && len(c.Tasks) == 0 && current.Deactivated == desired.Deactivated {
		c.Method = None
	}
	return c, nil
}

// differences fills in all of a plan that does not depend on tasks.
func differences(current, desired State) Change {
	c := Change{
		Attributes:   attributes.Diff(current.Attributes, desired.Attributes),
		Resources:    shift(current.Resources, desired.Resources),
		Reservations: shift(claims(current.Total), claims(desired.Total)),
		Flags:        differingKeys(current.Flags, desired.Flags),
	}
	// With a change of resources, the default role is only a way to write them.
	if c.Resources == nil && cmp.Or(current.DefaultRole, "*") != cmp.Or(desired.DefaultRole, "*") {
		c.Flags = append(c.Flags, "default_role")
	}
	switch {
	case desired.AgentID != current.AgentID:
		c.Method = NewID
	case len(c.Attributes) > 0 || c.Resources != nil || len(c.Flags) > 0:
		c.Method = SoftRestart
	case c.Reservations != nil:
		c.Method = Reserve
	case current.Deactivated != desired.Deactivated:
		c.Method = Offers
	default:
		c.Method = None
	}
	if c.Method == NewID || c.Resources != nil || c.Reservations != nil {
		for _, r := range current.Total.Filter(pinned) {
			if c.Method == NewID || !ours(r) {
				c.Stays = append(c.Stays, holding(r))
			}
		}
	}
	if c.Method == NewID {
		c.Warnings = append(c.Warnings,
			"a new agent ID cannot be undone: frameworks that remember the old one must find their reservations and volumes again, "+
				"and Mesos removes the old ID's sandboxes after its --gc_delay")
	}
	return c
}

func shift(from, to resources.List) *Shift {
	if from.Equal(to) {
		return nil
	}
	return &Shift{Old: from.String(), New: to.String()}
}

func differingKeys(a, b map[string]string) []string {
	both := map[string]string{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(k string) bool {
		x, inA := a[k]
		y, inB := b[k]
		return inA == inB && x == y
	})
}

// evictAll lists everything that a drain ends, affected or not.
func evictAll(affected []Affected, load Load) []Affected {
	var all []Affected
	for _, h := range holders(load) {
		a := Affected{ID: h.id, Framework: h.framework.Name, Executor: h.executor, Reason: "is on a node that is drained", Action: Evict}
		if i := slices.IndexFunc(affected, func(b Affected) bool {
			return b.ID == a.ID && b.Framework == a.Framework && b.Executor == a.Executor
		}); i >= 0 {
			a = affected[i]
		}
		all = append(all, a)
	}
	return all
}

// clears reports whether p was chosen to get tasks out of the way.
func (p Policy) clears() bool { return p.Tasks == Wait || p.Tasks == Evict }

// describe names the first few of tasks on one line.
func describe(tasks []Affected) string {
	const most = 5
	var parts []string
	for _, t := range tasks[:min(len(tasks), most)] {
		parts = append(parts, t.String())
	}
	if len(tasks) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(tasks)-most))
	}
	return strings.Join(parts, "; ")
}
