package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
)

// A Host is a node's spec and what it has reported.
type Host struct {
	Spec       Spec
	Attributes attributes.List
	Facts      map[string]string
	// Inherited are the tasks that the node brought into its sub-cluster.
	Inherited []string
	// Agent is nil if none has been reported.
	Agent *change.AgentView
}

// Profile returns what placement knows of h, as far as that does not change with
// time. key is the attribute that names a sub-cluster.
func (h Host) Profile(key string) Node {
	m := h.Spec.Membership
	n := Node{Attributes: Selectable(h.Spec.Uncovered(h.Attributes), h.Facts), Subcluster: m.Subcluster}
	if values := h.Attributes.Values(key); m.Subcluster == "" && len(values) > 0 {
		n.Label = values[0]
	}
	own := h.Spec.Role
	if m.Role != nil {
		own = m.OwnRole
	}
	if own != nil && own.Name != "*" {
		n.Role = own.Name
	}
	if h.Agent == nil {
		return n
	}
	n.Role = cmp.Or(n.Role, h.Spec.UnrecordedRole(h.Agent.Total))
	n.Capacity = movableSize(h.Agent.Resources)
	n.Volume = slices.ContainsFunc(h.Agent.Total, isVolume)
	unreservedCPUs := func(r resources.Resource) bool { return r.Name == "cpus" && r.Role() == "*" }
	n.Reserved = !m.static() && !slices.ContainsFunc(h.Agent.Resources, unreservedCPUs)
	for _, t := range h.Agent.Live() {
		n.Tasks++
		n.Fragile = n.Fragile || !t.Framework.Checkpoint || t.Hazard != "" || h.Agent.StopHazard != ""
	}
	return n
}

func isVolume(r resources.Resource) bool { return r.Volume != "" }

// AddUse fills in what runs on n, as the master shows it of h's agent.
func (h Host) AddUse(n *Node, a *cluster.Agent) {
	used := movableSize(a.Used)
	n.Tasks, n.Running = len(a.Tasks), a.Tasks
	n.Used, n.Room = used, n.Capacity.Beyond(used)
	if n.Volume {
		n.Room = n.Room.Beyond(cluster.SizeOf(a.Total.Filter(isVolume)))
	}
	if h.Spec.Membership.Role == nil && len(h.Inherited) == 0 {
		return // no task is foreign
	}
	for _, t := range a.Tasks {
		if isForeign(t, h.Spec.Membership.Role, h.Inherited) {
			n.Foreign, n.Used = n.Foreign+1, n.Used.Beyond(t.Size)
		}
	}
}

// IsForeign reports whether t is not the work of h's sub-cluster. Mesos records the role
// that a task was placed in, but not the constraints.
func (h Host) IsForeign(t *cluster.Task) bool {
	return isForeign(t, h.Spec.Membership.Role, h.Inherited)
}

func isForeign(t *cluster.Task, role *change.Role, inherited []string) bool {
	if role != nil {
		return !cluster.Within(t.Role, role.Name)
	}
	return slices.Contains(inherited, t.ID)
}

// InheritedAfter returns the tasks that h has brought into its sub-cluster, once e
// has been made. One that is still launching has come since. A node that had the
// sub-cluster's attributes before has only been adopted, with the sub-cluster's own work.
func (h Host) InheritedAfter(e Edit, before attributes.List) (ids []string) {
	to := e.Membership
	if to == nil || to.Subcluster == h.Spec.Membership.Subcluster {
		return h.Inherited
	}
	adopted := len(to.Attributes) > 0 && len(Spec{Membership: *to}.Differences(before)) == 0
	if to.Subcluster != "" && h.Agent != nil && !adopted {
		for _, t := range h.Agent.Tasks {
			if t.Phase == change.Running {
				ids = append(ids, t.ID)
			}
		}
	}
	return ids
}

// NeedsTopUp reports whether h's role, or a parked disk, is not reserved in full.
func (h Host) NeedsTopUp() bool {
	if h.Agent == nil || h.Spec.Role == nil && len(h.Spec.Parked) == 0 {
		return false
	}
	want, _ := h.Spec.Reserve(h.Agent.Total) // the node's view gives the reason
	missing, surplus := plan.Outstanding(h.Agent.Total, want)
	return len(missing)+len(surplus) > 0
}

// Selectable returns what a selector sees of a node: its agent's attributes,
// and its host's facts. An attribute hides a fact of the same name.
func Selectable(agent attributes.List, facts map[string]string) attributes.List {
	all := append(make(attributes.List, 0, len(agent)+2*len(facts)), agent...)
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		value, err := attributes.ParseValue(facts[name])
		if err != nil {
			continue
		}
		all = append(all, attributes.Attribute{Name: attributes.FactPrefix + name, Value: value})
		if !slices.ContainsFunc(agent, func(a attributes.Attribute) bool { return a.Name == name }) {
			all = append(all, attributes.Attribute{Name: name, Value: value})
		}
	}
	return all
}
