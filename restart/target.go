package restart

import (
	"errors"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// A Target is what a change asks for. Whatever it leaves out stays as it is.
type Target struct {
	// Attributes become managed: they are put back if another tool alters them.
	Attributes attributes.Patch `json:"attributes,omitempty"`
	// Unmanage names attributes that stop being managed.
	Unmanage []string `json:"unmanage,omitempty"`
	// Resources is in the syntax of the agent's flag. It replaces the resources
	// of the names that it gives, and the disks of the roots that it gives.
	Resources string `json:"resources,omitempty"`
	Role      *Role  `json:"role,omitempty"`
	// AcceptFiles makes the edits pending in the agent's files take effect.
	AcceptFiles bool `json:"accept_files,omitempty"`
	// NewID has the agent, which must be empty, register afresh.
	NewID bool `json:"new_id,omitempty"`
	// Vacate asks for a node with no tasks.
	Vacate bool `json:"vacate,omitempty"`
	// Activate returns the agent to service, whoever took it out.
	Activate bool `json:"activate,omitempty"`
}

// Check reports what is wrong with t on any node, and warns of values that
// Mesos will alter.
func (t Target) Check() (warnings []string, err error) {
	if warnings, err = t.Attributes.Check(); err != nil {
		return nil, err
	}
	if _, err := resources.Parse(t.Resources, "*"); err != nil {
		return nil, fmt.Errorf("resources: %w", err)
	}
	if t.Role != nil {
		if err := t.Role.Check(); err != nil {
			return nil, err
		}
	}
	return warnings, nil
}

// Estimate plans t from the agent's own view. It sees neither the agent's files
// nor the master, so the plan that [Host.Run] makes may differ.
func (t Target) Estimate(agent AgentView, p Policy) (Change, error) {
	desired, err := t.desire(agent.State)
	if err != nil {
		return Change{}, err
	}
	return Plan(agent.State, desired, agent.Load, p)
}

// desire returns the state that t asks of an agent in state s.
func (t Target) desire(s State) (State, error) {
	var err error
	if s.Attributes, err = s.Attributes.Apply(t.Attributes); err != nil {
		return s, err
	}
	if t.Resources != "" {
		if s, err = s.resized(t.Resources); err != nil {
			return s, err
		}
	}
	if t.Role != nil {
		if s, err = t.Role.desire(s); err != nil {
			return s, err
		}
	}
	if t.NewID {
		s.AgentID = ""
	}
	s.Vacant = t.Vacate
	s.Deactivated = t.Vacate || s.Deactivated && !t.Activate
	return s, nil
}

// resized returns s with the resources that text gives in place of their
// namesakes.
func (s State) resized(text string) (State, error) {
	given, err := resources.Parse(text, s.DefaultRole)
	if err != nil {
		return s, err
	}
	names, err := resources.Names(text)
	if err != nil {
		return s, err
	}
	kept := s.Resources.Filter(func(old resources.Resource) bool {
		switch {
		case !old.Movable():
			return true
		case slices.ContainsFunc(given, func(r resources.Resource) bool { return sameKind(r, old) }):
			return false
		}
		// A name that is declared and yet absent from given has size zero.
		return old.Disk != nil || !slices.Contains(names, old.Name) || len(named(given, old.Name)) > 0
	})
	return s.withResources(kept.Plus(given.Minus(kept.Filter(opaque))))
}

// withResources returns s with other static resources. It refuses if they do
// not cover a reservation or a volume, for the agent would then not start.
func (s State) withResources(static resources.List) (State, error) {
	removed, added := s.Resources.Minus(static), static.Minus(s.Resources)
	if missing := removed.Minus(s.Total); len(missing) > 0 {
		var errs []error
		for _, held := range s.Total.Filter(pinned) {
			if slices.ContainsFunc(missing, func(r resources.Resource) bool { return sameKind(r, held) }) {
				errs = append(errs, fmt.Errorf("the new resources would not cover %s", holding(held)))
			}
		}
		if len(errs) == 0 {
			return s, fmt.Errorf("the agent does not have %s to give up", missing)
		}
		return s, errors.Join(errs...)
	}
	s.Resources, s.Total = static, s.Total.Minus(removed).Plus(added)
	return s, nil
}

// sameKind reports whether a and b differ at most in size, role and volume.
func sameKind(a, b resources.Resource) bool {
	if a.Disk == nil || b.Disk == nil {
		return a.Name == b.Name && a.Disk == b.Disk
	}
	return a.Disk.Root == b.Disk.Root
}

func named(l resources.List, name string) resources.List {
	return l.Filter(func(r resources.Resource) bool { return r.Name == name })
}

func opaque(r resources.Resource) bool { return !r.Movable() }
