// Package plan decides what a change takes: the state that a target asks for, the
// method, the reservation calls, and what becomes of each task. It does no I/O.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/words"
	"github.com/attrctl/attrctl/resources"
)

// Make says what it takes to bring a node from current to desired. It does no
// I/O. An error is a refusal.
func Make(current, desired change.State, load change.Load, policy change.Policy) (change.Change, error) {
	if err := policy.Check(); err != nil {
		return change.Change{}, err
	}
	c := Differences(current, desired)
	if c.Method == change.None && (desired.Vacant || len(desired.Unwanted) > 0) {
		c.Method = change.Offers
	}
	if c.Method == change.None {
		return c, nil
	}

	im := impactOf(c, current, desired, load)
	var inTheWay []change.Affected
	all := workloads(load)
	for i, w := range all {
		reason, cost := im.on(w, policy)
		a := w.affected(reason, change.Wait)
		switch {
		case cost == unaffected:
			continue
		case cost == prohibitive && !clears(policy):
			inTheWay = append(inTheWay, a)
		case cost == unwanted && !w.advice.Movable && !w.advice.Pending:
			_, a.Note = w.move()
			a.Action = change.Keep
		case (cost == unwanted || cost == tolerable) && policy.Tasks == change.Keep:
			a.Action = change.Keep
		case cost != passing && policy.Tasks == change.Evict:
			a.Action = change.Evict
		case cost != passing && policy.Tasks == change.Move:
			a.Action, a.Note = w.move()
		}
		c.Tasks = append(slices.Grow(c.Tasks, len(all)-i), a)
	}
	if len(inTheWay) > 0 {
		return c, fmt.Errorf("%s; pass --tasks wait, move or evict to clear the node first", DescribeTasks(inTheWay))
	}
	if c.Evicts() {
		c.Tasks = evictAll(c.With(change.Evict), load)
	}
	if c.Method == change.Offers && len(c.With(change.Keep)) == len(c.Tasks) && current.Deactivated == desired.Deactivated {
		c.Method = change.None
	}
	if desired.Hook != "" {
		c.Method, c.Hook = change.RunHook, desired.Hook
	}
	return c, nil
}

// AwaitBoot is the plan for the uncordon of a node that may be booting. why says what is missing.
func AwaitBoot(p change.Policy, why string) change.Change {
	return change.Change{Method: change.Offers, Warnings: []string{fmt.Sprintf("this waits up to %s for the host to boot: %s", p.BootLimit(), why)}}
}

// Differences fills in all of a plan that does not depend on tasks.
func Differences(current, desired change.State) change.Change {
	c := change.Change{
		Attributes:   attributes.Diff(current.Attributes, desired.Attributes),
		Resources:    ShiftOf(current.Resources, desired.Resources),
		Reservations: ShiftOf(OurReservations(current.Total), OurReservations(desired.Total)),
		Flags:        DifferingKeys(current.Flags, desired.Flags),
	}
	// With a change of resources, the default role is only a way to write them.
	if c.Resources == nil && cmp.Or(current.DefaultRole, "*") != cmp.Or(desired.DefaultRole, "*") {
		c.Flags = append(c.Flags, "default_role")
	}
	switch {
	case desired.AgentID != current.AgentID:
		c.Method = change.NewID
	case len(c.Attributes) > 0 || c.Resources != nil || len(c.Flags) > 0:
		c.Method = change.SoftRestart
	case c.Reservations != nil:
		c.Method = change.Reserve
	case current.Deactivated != desired.Deactivated:
		c.Method = change.Offers
	default:
		c.Method = change.None
	}
	if c.Method == change.NewID || c.Resources != nil || c.Reservations != nil {
		for _, r := range current.Total.Filter(pinned) {
			if c.Method == change.NewID || !Ours(r) {
				c.Stays = append(c.Stays, DescribeReserved(r))
			}
		}
	}
	if c.Method == change.NewID {
		c.Warnings = append(c.Warnings,
			"a new agent ID cannot be undone: frameworks that remember the old one must find their reservations and volumes again, "+
				"and Mesos removes the old ID's sandboxes after its --gc_delay")
	}
	return c
}

// ShiftOf returns nil if nothing differs.
func ShiftOf(from, to resources.List) *change.Shift {
	if from.Equal(to) {
		return nil
	}
	return &change.Shift{Old: from.String(), New: to.String()}
}

// DifferingKeys returns, in order, the keys whose values differ or that one map lacks.
func DifferingKeys(a, b map[string]string) []string {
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
func evictAll(affected []change.Affected, load change.Load) []change.Affected {
	var all []change.Affected
	for _, w := range workloads(load) {
		a := w.affected("is on a node that is drained", change.Evict)
		if i := slices.IndexFunc(affected, func(b change.Affected) bool {
			return b.Key() == a.Key() && b.Executor == a.Executor
		}); i >= 0 {
			a = affected[i]
		}
		all = append(all, a)
	}
	return all
}

// clears reports whether p was chosen to get tasks out of the way.
func clears(p change.Policy) bool { return p.Tasks != "" && p.Tasks != change.Keep }

// DescribeTasks names the first few of tasks on one line.
func DescribeTasks(tasks []change.Affected) string {
	var parts []string
	for _, t := range tasks {
		parts = append(parts, t.String())
	}
	return words.FirstFew(parts, 5, "; ")
}
