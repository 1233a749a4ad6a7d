package restart

import (
	"cmp"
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
	// DefaultRole goes into the agent's flags, if the layout can hold it. A whole
	// static Role implies it.
	DefaultRole string       `json:"default_role,omitempty"`
	Disks       []DiskChange `json:"disks,omitempty"`
	Role        *Role        `json:"role,omitempty"`
	// Standing is the dynamic role that the node has already, where Role is nil.
	// It gets what is free or gained, and no task is waited for on its account.
	// If it is for the whole node, it shrinks with Resources.
	Standing *Role `json:"standing,omitempty"`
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
	if err := resources.CheckRole(cmp.Or(t.DefaultRole, "*")); err != nil {
		return nil, fmt.Errorf("default role: %w", err)
	}
	if err := checkDisks(t.Disks); err != nil {
		return nil, err
	}
	if t.NewID && len(t.Disks) > 0 {
		return nil, errors.New("an agent with a new ID takes offers before a disk can be reserved; change the disks in a request of their own")
	}
	if t.Standing != nil && (t.Role != nil || t.Standing.Static) {
		return nil, errors.New("a standing role is dynamic, and goes with no other role")
	}
	if r := cmp.Or(t.Role, t.Standing); r != nil {
		if err := r.Check(); err != nil {
			return nil, err
		}
	}
	return warnings, nil
}

// Estimate plans t from the agent's own view. It sees neither the agent's files
// nor the master, so the plan that [Host.Run] makes may differ.
func (t Target) Estimate(agent AgentView, p Policy) (Change, error) {
	desired, err := t.desireUnder(agent.State, agent.Load)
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
	for _, c := range t.Disks {
		if s, err = c.desire(s); err != nil {
			return s, err
		}
	}
	if t.Role != nil {
		if s, err = t.Role.desire(s); err != nil {
			return s, err
		}
	}
	s.DefaultRole = cmp.Or(t.defaultRole(), s.DefaultRole)
	if t.NewID {
		s.AgentID = ""
	}
	s.Vacant = t.Vacate
	s.Deactivated = t.Vacate || s.Deactivated && !t.Activate
	return s, nil
}

// defaultRole returns the --default_role that t asks for, or "".
func (t Target) defaultRole() string {
	if r := t.Role; t.DefaultRole == "" && r != nil && r.Static && r.Resources == "" {
		return r.Name
	}
	return t.DefaultRole
}

// Restore returns a target that brings back the static resources and the disks
// of s once t has been applied. It touches only those that t does.
func (t Target) Restore(s State) Target {
	var back Target
	for _, c := range t.Disks {
		back.Disks = append(back.Disks, c.inverse(s))
	}
	if t.defaultRole() != "" {
		back.DefaultRole = s.DefaultRole
	}
	mentioned := mentions(t.Resources)
	touched := s.Resources.Filter(func(r resources.Resource) bool {
		return mentioned(r) || t.Role != nil && t.Role.Static ||
			slices.ContainsFunc(t.Disks, func(c DiskChange) bool { return c.Action == RemoveDisk && c.covers(r) })
	})
	// What t brings in goes again: a disk by its root, and a name by size zero.
	given, _ := resources.Parse(t.Resources, "*") // t has been checked
	var zero []string
	for _, r := range given.Reserved() {
		switch {
		case slices.ContainsFunc(s.Resources, func(old resources.Resource) bool { return sameKind(r, old) }):
		case r.Disk == nil:
			zero = append(zero, r.Name)
		case !slices.ContainsFunc(back.Disks, func(c DiskChange) bool { return c.covers(r) }):
			back.Disks = append(back.Disks, DiskChange{Action: RemoveDisk, Root: r.Disk.Root})
		}
	}
	if len(touched)+len(zero) > 0 {
		back.Resources = touched.Flag(false, zero...)
	}
	return back
}
