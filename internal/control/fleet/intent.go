package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
)

// An Intent is what an operation wants of a node. It is stored. A new kind of change
// is a field here, with its line in each of Target, Inverse and String.
type Intent struct {
	Edit        Edit                `json:"edit,omitzero"`
	Resources   string              `json:"resources,omitempty"`
	DefaultRole string              `json:"default_role,omitempty"`
	Disks       []change.DiskChange `json:"disks,omitempty"`
	NewID       bool                `json:"new_id,omitempty"`
	AcceptFiles bool                `json:"accept_files,omitempty"`
	Action      Action              `json:"action,omitempty"`
	// Hook is to be run on the node once that is clear of tasks.
	Hook string `json:"hook,omitempty"`
	// Remove names tasks that are to leave the node.
	Remove []change.TaskKey `json:"remove,omitempty"`
	// Restore asks for the whole of the node's spec, as it is when its turn comes.
	Restore bool `json:"restore,omitempty"`
}

// An Action takes a node out of service, or returns it.
type Action string

// The actions.
const (
	Cordon   Action = "cordon"
	Drain    Action = "drain"
	Uncordon Action = "uncordon"
)

// Maintains reports whether in takes a node out of service or returns it, and changes nothing of it.
func (in Intent) Maintains() bool { return in.Action != "" || in.Hook != "" }

// Target returns what a node with the spec s has to do.
func (in Intent) Target(s Spec) change.Target {
	if in.Restore {
		return s.Whole()
	}
	t := s.Target(in.Edit)
	t.Resources, t.DefaultRole, t.Disks = in.Resources, in.DefaultRole, in.Disks
	t.NewID, t.AcceptFiles, t.Remove = in.NewID, in.AcceptFiles, in.Remove
	t.Vacate, t.Activate, t.Hook = in.Action == Drain, in.Action == Uncordon, in.Hook
	// What a node gains goes to its role before the node takes offers again.
	if role, _ := s.DynamicRole(); t.Role == nil && (t.Resources != "" || len(t.Disks) > 0) && role.Name != "*" {
		t.Standing = &role
	}
	return t
}

// Inverse returns what would bring a node back to its present state after in, or
// nil if nothing can. agent is nil if the node has not reported one.
func (in Intent) Inverse(s Spec, cordoned bool, agent *change.AgentView) *Intent {
	back := &Intent{Edit: s.Inverse(in.Edit)}
	switch {
	case in.NewID || in.AcceptFiles || len(in.Remove) > 0 || in.Restore || in.Hook != "":
		return nil
	case in.Action != "" && cordoned:
		back.Action = Cordon
	case in.Action != "":
		back.Action = Uncordon
	}
	t := in.Target(s)
	if agent == nil {
		if t.Resources != "" || len(t.Disks) > 0 || isStatic(t.Role) {
			return nil // what it had is not known
		}
		return back
	}
	t = plan.Restore(t, agent.State)
	back.Resources, back.DefaultRole, back.Disks = t.Resources, t.DefaultRole, t.Disks
	if isStatic(back.Edit.Role) && changesResources(back.Edit.Role, agent) {
		back.Edit.Role = &change.Role{Name: "*"} // it would overwrite the resources that come back
	}
	return back
}

func isStatic(r *change.Role) bool { return r != nil && r.Static }

func changesResources(r *change.Role, agent *change.AgentView) bool {
	c, err := plan.Estimate(change.Target{Role: r}, *agent, change.Policy{})
	return err != nil || c.Resources != nil
}

// Resizes reports whether in sets sizes or disks. A static role, or the way out of
// one, only divides them anew.
func (in Intent) Resizes() bool {
	return len(in.Disks) > 0 || in.Resources != "" && in.Edit.Role == nil
}

// WithFacts returns in with one node's values for the facts to publish. A fact that
// the node no longer has is withdrawn.
func (in Intent) WithFacts(facts map[string]string) Intent {
	own := in
	own.Edit.Publish = attributes.Patch{}
	own.Edit.Unpublish = slices.Clone(in.Edit.Unpublish)
	for _, name := range slices.Sorted(maps.Keys(in.Edit.Publish)) {
		if value, ok := facts[name]; ok {
			own.Edit.Publish[name] = []string{value}
		} else {
			own.Edit.Unpublish = append(own.Edit.Unpublish, name)
		}
	}
	return own
}

// Subclusters returns the one that a node with the spec s is in, and the one that
// in takes it to. It leaves out the free pool, and names none twice.
func (in Intent) Subclusters(s Spec) (names []string) {
	from := s.Membership.Subcluster
	if from != "" {
		names = append(names, from)
	}
	if to := in.Edit.Membership; to != nil && to.Subcluster != "" && to.Subcluster != from {
		names = append(names, to.Subcluster)
	}
	return names
}

// String sums in up for people. It is empty if a request asks for nothing.
func (in Intent) String() string {
	var set, words []string
	for _, name := range slices.Sorted(maps.Keys(in.Edit.Set)) {
		if values := in.Edit.Set[name]; len(values) == 0 {
			set = append(set, name+"-")
		} else {
			set = append(set, name+"="+strings.Join(values, ","))
		}
	}
	add := func(when bool, text string) {
		if when {
			words = append(words, strings.TrimSpace(text))
		}
	}
	add(len(set) > 0, "set "+strings.Join(set, " "))
	add(len(in.Edit.Publish) > 0, "publish "+strings.Join(slices.Sorted(maps.Keys(in.Edit.Publish)), " "))
	add(len(in.Edit.Unpublish) > 0, "unpublish "+strings.Join(in.Edit.Unpublish, " "))
	if r := in.Edit.Role; r != nil {
		add(r.Static, "static role "+r.Name+" "+r.Resources)
		add(!r.Static, "role "+r.Name+" "+r.Resources)
	}
	add(in.Resources != "", "resources "+in.Resources)
	for _, d := range in.Disks {
		add(d.Role == "", fmt.Sprintf("%s disk %s", d.Action, d.Root))
		add(d.Role != "", fmt.Sprintf("%s disk %s for role %s", d.Action, d.Root, d.Role))
	}
	add(len(in.Remove) > 0, "remove foreign tasks")
	add(in.NewID, "new agent ID")
	add(in.AcceptFiles, "accept edited files")
	add(in.Action != "", string(in.Action))
	add(in.Hook != "", "maintain with hook "+in.Hook)
	return strings.Join(words, ", ")
}
