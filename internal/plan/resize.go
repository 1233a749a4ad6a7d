package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

// resize returns s with the resources that text gives in place of their
// namesakes.
func resize(s change.State, text string) (change.State, error) {
	given, err := resources.Parse(text, s.DefaultRole)
	if err != nil {
		return s, err
	}
	replaced := mentions(text)
	var kept resources.List
	for _, old := range s.Resources {
		if replaced(old) && !Opaque(old) {
			continue
		}
		if replaced(old) {
			same := restated(old, given)
			if same == nil {
				return s, errOpaque(old)
			}
			given = given.Minus(same)
		}
		kept = append(kept, old)
	}
	for _, r := range given {
		if err := checkNew(s, r); err != nil {
			return s, err
		}
	}
	return WithResources(s, kept.Plus(given))
}

// restated returns the entry of given that says just what old is, or nil. It may
// lack the unknown fields, as the agent's own report of old does.
func restated(old resources.Resource, given resources.List) resources.List {
	for _, old.Unknown = range []string{old.Unknown, ""} {
		for _, r := range given {
			if same := (resources.List{r}); same.Equal(resources.List{old}) {
				return same
			}
		}
	}
	return nil
}

// mentions returns a test for the resources that a valid text speaks of. Those
// of size zero count, which resources.Parse leaves out.
func mentions(text string) func(resources.Resource) bool {
	var declared []resources.Resource
	if json.Unmarshal([]byte(text), &declared) != nil {
		names, _ := resources.Names(text)
		for _, name := range names {
			declared = append(declared, resources.Resource{Name: name})
		}
	}
	return func(r resources.Resource) bool {
		return slices.ContainsFunc(declared, func(d resources.Resource) bool { return sameKind(d, r) })
	}
}

// checkNew refuses what Mesos's parser takes, but is a slip or stops the agent.
func checkNew(s change.State, r resources.Resource) error {
	if r.Name == "disk" && r.Disk == nil && r.Value.Scalar > 0 && (resources.List{r}).Scalar("disk") == 0 {
		return fmt.Errorf("an agent does not start with %s in its flags; declare only MOUNT and PATH disks", r)
	}
	if r.Name != strings.TrimSpace(r.Name) || strings.ContainsFunc(r.Name, unicode.IsControl) {
		return fmt.Errorf("the name %q has spaces around it, or control characters; remove them", r.Name)
	}
	for _, old := range s.Resources {
		switch {
		case Opaque(r) && !Opaque(old) && sameKind(r, old):
			return fmt.Errorf("%s has fields that attrctl does not know, %s; remove them, or fix their spelling", r, r.Unknown)
		case old.Name == r.Name && old.Value.Kind != r.Value.Kind:
			return fmt.Errorf("%s is of another type than the agent's %s; write it in that form", r, old)
		case old.Name != r.Name && strings.EqualFold(old.Name, r.Name) && len(s.Resources.Named(r.Name)) == 0:
			return fmt.Errorf("to Mesos, %q would be a new resource beside %q; write %[2]q", r.Name, old.Name)
		}
	}
	return nil
}

// WithResources returns s with other static resources. It refuses if they do
// not cover a reservation or a volume, for the agent would then not start.
func WithResources(s change.State, static resources.List) (change.State, error) {
	removed, added := s.Resources.Minus(static), static.Minus(s.Resources)
	for _, r := range added {
		if err := checkOnce(r, static); err != nil {
			return s, err
		}
	}
	missing := removed.Minus(s.Total)
	if len(missing) == 0 {
		s.Resources, s.Total = static, s.Total.Minus(removed).Plus(added)
		return s, nil
	}
	var held []string
	advice := "keep enough for it, or have its framework release it first"
	for _, r := range s.Total.Filter(pinned) {
		if !slices.ContainsFunc(missing, func(m resources.Resource) bool { return sameKind(m, r) && m.Role() == staticRole(r) }) {
			continue
		}
		if held = append(held, DescribeReserved(r)); Ours(r) && Parked(r) {
			advice = "open or remove the disk first with `attrctl disk`"
		} else if Ours(r) {
			advice = "give it back first with `attrctl role NODE '*'`"
		}
	}
	if len(held) == 0 {
		return s, fmt.Errorf("the agent does not have %s to give up", missing)
	}
	return s, errors.New("the new resources would not cover " + strings.Join(held, ", or ") + "; " + advice)
}

// checkOnce refuses a part of static that Mesos would hand out twice. The agent
// makes no such check.
func checkOnce(r resources.Resource, static resources.List) error {
	alike := static.Filter(func(other resources.Resource) bool { return sameKind(r, other) })
	if r.Disk != nil && r.Disk.Kind == change.MountDisk && len(alike) > 1 {
		return fmt.Errorf("MOUNT disk %q is given %d times, and destroying a volume on one would delete the others' data; give it once, with one role", r.Disk.Root, len(alike))
	}
	for _, other := range alike {
		if r.Value.Kind == attributes.Scalar || other.Role() == r.Role() {
			continue
		}
		if both := (resources.List{r}).Reserved().Intersect(resources.List{other}.Reserved()); len(both) > 0 {
			return fmt.Errorf("roles %q and %q would both have %s, and Mesos would hand that out twice; give it to one", r.Role(), other.Role(), both)
		}
	}
	return nil
}

func errOpaque(r resources.Resource) error {
	return fmt.Errorf("%s has fields that attrctl does not know, %s, so it is left alone; edit the agent's files and run `nodeagent apply` on the host", r, r.Unknown)
}

// staticRole returns the role that the agent's flags give to r.
func staticRole(r resources.Resource) string {
	if len(r.Reservations) == 0 || r.Reservations[0].Dynamic {
		return "*"
	}
	return r.Reservations[0].Role
}

// sameKind reports whether a and b differ at most in size, role and volume.
func sameKind(a, b resources.Resource) bool {
	if a.Disk == nil || b.Disk == nil {
		return a.Name == b.Name && a.Disk == b.Disk
	}
	return change.SameRoot(a.Disk.Root, b.Disk.Root)
}

// Opaque reports whether r has a volume, or fields that attrctl does not know.
func Opaque(r resources.Resource) bool { return !r.Movable() }
