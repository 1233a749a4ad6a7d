package change

import (
	"cmp"
	"errors"
	"fmt"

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
	// Remove names tasks that are to leave the node, as far as their frameworks can be asked
	// to take them. It goes with [Policy.WithoutDrain].
	Remove []TaskKey `json:"remove,omitempty"`
	// Activate returns the agent to service, whoever took it out.
	Activate bool `json:"activate,omitempty"`
	// Hook names a command in the host's config, to be run once for Operation on a node with
	// no tasks. Vacate is left out, so that a nodeagent which knows no hooks ends no task.
	Hook      string `json:"hook,omitempty"`
	Operation string `json:"operation,omitempty"`
}

// Empties reports whether t needs a node with no tasks.
func (t Target) Empties() bool { return t.Vacate || t.Hook != "" }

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
