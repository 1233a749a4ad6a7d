// Package fleet holds the control plane's rules: how a node's attributes are layered,
// what an operation asks of a node, how many nodes may change at once, which nodes make
// up each sub-cluster, and how an elastic one follows its load. It does no I/O.
package fleet

import (
	"maps"
	"path"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
)

// A Spec is what a node should be. Its attributes are those that its files had,
// under published facts, under its sub-cluster's, under those set on the node.
type Spec struct {
	// Attributes are set on the node. One with no values is a tombstone.
	Attributes attributes.Patch `json:"attributes,omitempty"`
	Membership Membership       `json:"membership,omitzero"`
	// Facts are those that have been published, with the values that they had then.
	Facts attributes.Patch `json:"facts,omitempty"`
	// Base holds what the files had for each name that a layer covers.
	Base attributes.Patch `json:"base,omitempty"`
	Role *change.Role     `json:"role,omitempty"`
	// Parked holds, by root, the role of each disk that has been added and not yet opened.
	Parked map[string]string `json:"parked,omitempty"`
}

// Membership is the layer that a sub-cluster gives. The zero value is the free pool.
type Membership struct {
	Subcluster string           `json:"subcluster,omitempty"`
	Attributes attributes.Patch `json:"attributes,omitempty"`
	// Role is the sub-cluster's. It covers OwnRole, the role that the node had,
	// and if it is static, the static reservations in Covered.
	Role    *change.Role   `json:"role,omitempty"`
	OwnRole *change.Role   `json:"own_role,omitempty"`
	Covered resources.List `json:"covered,omitempty"`
}

// An Edit is a change to a spec.
type Edit struct {
	Set attributes.Patch `json:"set,omitempty"`
	// Unset takes names off the node's own layer, uncovering what lies below.
	Unset      []string     `json:"unset,omitempty"`
	Membership *Membership  `json:"membership,omitempty"`
	Role       *change.Role `json:"role,omitempty"`
	// Publish and Unpublish are Set and Unset for the layer of facts.
	Publish   attributes.Patch `json:"publish,omitempty"`
	Unpublish []string         `json:"unpublish,omitempty"`
	// NoBase names attributes that the agent has from us already, and that its files did not have.
	NoBase []string `json:"no_base,omitempty"`
}

// The layers, as shown to users.
const (
	layerNode       = "node"
	layerSubcluster = "subcluster"
	layerFacts      = "facts"
)

// Layers returns the layer that each managed attribute comes from.
func (s Spec) Layers() map[string]string {
	layers := map[string]string{}
	for name := range s.Facts {
		layers[name] = layerFacts
	}
	for name := range s.Membership.Attributes {
		layers[name] = layerSubcluster
	}
	for name := range s.Attributes {
		layers[name] = layerNode
	}
	return layers
}

func (s Spec) managed() attributes.Patch {
	p := attributes.Patch{}
	maps.Copy(p, s.Facts)
	maps.Copy(p, s.Membership.Attributes)
	maps.Copy(p, s.Attributes)
	return p
}

// edited returns a copy of a layer with some names set and some taken off.
func edited(layer, set attributes.Patch, unset []string) attributes.Patch {
	next := attributes.Patch{}
	maps.Copy(next, layer)
	maps.Copy(next, set)
	for _, name := range unset {
		delete(next, name)
	}
	return next
}

// invertLayer returns the set and unset that bring a layer back.
func invertLayer(layer, set attributes.Patch, unset []string) (attributes.Patch, []string) {
	had, lacked := attributes.Patch{}, []string(nil)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(set)), unset) {
		if values, ok := layer[name]; ok {
			had[name] = values
		} else {
			lacked = append(lacked, name)
		}
	}
	return had, lacked
}

func (s Spec) with(e Edit) Spec {
	s.Attributes = edited(s.Attributes, e.Set, e.Unset)
	if len(e.Publish)+len(e.Unpublish) > 0 {
		s.Facts = edited(s.Facts, e.Publish, e.Unpublish)
	}
	if e.Membership != nil {
		s.Membership = *e.Membership
	}
	if e.Role != nil {
		s.Role = e.Role
	}
	return s
}

// Target returns what the node must do to make e hold. It names only the
// attributes that e touches.
func (s Spec) Target(e Edit) change.Target {
	touched := slices.Concat(slices.Collect(maps.Keys(e.Set)), e.Unset, slices.Collect(maps.Keys(e.Publish)), e.Unpublish)
	if e.Membership != nil {
		touched = slices.AppendSeq(slices.AppendSeq(touched, maps.Keys(s.Membership.Attributes)), maps.Keys(e.Membership.Attributes))
	}
	slices.Sort(touched)

	t := change.Target{Attributes: attributes.Patch{}, Role: e.Role}
	managed := s.with(e).managed()
	for _, name := range slices.Compact(touched) {
		if values, ok := managed[name]; ok {
			t.Attributes[name] = values
		} else if values, ok := s.Base[name]; ok {
			t.Attributes[name] = values
			t.Unmanage = append(t.Unmanage, name)
		}
	}
	return t
}

// After returns the spec once e has been made on an agent that had the
// attributes before.
func (s Spec) After(e Edit, before attributes.List) Spec {
	next := s.with(e)
	next.Base = attributes.Patch{}
	for name := range next.managed() {
		values, recorded := s.Base[name]
		if !recorded && !slices.Contains(e.NoBase, name) {
			values = before.Values(name)
		}
		next.Base[name] = values
	}
	return next
}

// Inverse returns the edit that brings back s after e.
func (s Spec) Inverse(e Edit) Edit {
	var back Edit
	back.Set, back.Unset = invertLayer(s.Attributes, e.Set, e.Unset)
	if len(e.Publish)+len(e.Unpublish) > 0 {
		back.Publish, back.Unpublish = invertLayer(s.Facts, e.Publish, e.Unpublish)
	}
	if e.Membership != nil {
		back.Membership = &s.Membership
	}
	if e.Role != nil {
		if back.Role = s.Role; back.Role == nil || back.Role.Static && !e.Role.Static {
			// A dynamic role leaves the agent's flags alone, and so does its inverse.
			back.Role = &change.Role{Name: "*"}
		}
	}
	return back
}

// Given returns s without a static role of its own that the agent's static
// resources no longer have, as after a change of resources.
func (s Spec) Given(static resources.List) Spec {
	r := s.Role
	if r != nil && r.Static && s.Membership.Role == nil && len(static) > 0 &&
		!slices.ContainsFunc(static, func(res resources.Resource) bool { return res.Role() == r.Name }) {
		s.Role = &change.Role{Name: "*"}
	}
	return s
}

// DynamicRole returns the dynamic role that attrctl keeps the node reserved for. It
// reports false for a node that has never been given a role.
func (s Spec) DynamicRole() (change.Role, bool) {
	if s.Role == nil || s.Role.Static {
		return change.Role{Name: "*"}, s.Role != nil
	}
	return *s.Role, true
}

// Whole returns what a host must do to be all that s says, whatever it is now.
func (s Spec) Whole() change.Target {
	t := change.Target{Attributes: s.managed(), Role: &change.Role{Name: "*"}}
	if s.Role != nil && s.Role.Name != "*" {
		t.Role = s.Role
	}
	return t
}

// Rebased returns s for a host whose files are new, and give its agent these
// attributes. One that has its managed value may be our own work, and keeps its base.
func (s Spec) Rebased(agent attributes.List) Spec {
	base := attributes.Patch{}
	maps.Copy(base, s.Base)
	for name, values := range s.managed() {
		if has := agent.Values(name); !slices.Equal(has, values) {
			base[name] = has
		}
	}
	s.Base = base
	return s
}

// WithDisks returns s once the changes have been made.
func (s Spec) WithDisks(changes []change.DiskChange) Spec {
	if len(changes) == 0 {
		return s
	}
	parked := map[string]string{}
	maps.Copy(parked, s.Parked)
	for _, c := range changes {
		root := path.Clean(c.Root)
		if delete(parked, root); c.Action == change.AddDisk && c.Role != "*" {
			parked[root] = c.Role
		}
	}
	s.Parked = parked
	return s
}

// Reserve returns what an agent's total becomes once s's parked disks and its
// dynamic role hold in full. With an error, the role does not fit and is left out.
func (s Spec) Reserve(total resources.List) (resources.List, error) {
	role, ok := s.DynamicRole()
	if !ok {
		return s.park(total), nil
	}
	rest := total
	if len(s.Parked) > 0 {
		// A disk that was unreserved may have gone to the node's role since.
		rest, _ = plan.Reserve(change.Role{Name: "*"}, total) // giving back always fits
	}
	want, err := plan.Reserve(role, s.park(rest))
	if err != nil {
		return s.park(total), err
	}
	return want, nil
}

// park reserves what is unreserved of the parked disks, as [change.AddDisk] does.
func (s Spec) park(total resources.List) resources.List {
	for root, role := range s.Parked {
		free := total.Filter(func(r resources.Resource) bool {
			return r.Disk != nil && path.Clean(r.Disk.Root) == root && r.Movable() && len(r.Reservations) == 0
		})
		if len(free) > 0 {
			ours := resources.Reservation{Role: role, Dynamic: true, Labels: []resources.Label{{Key: "attrctl", Value: "disk"}}}
			total = total.Minus(free).Plus(free.Reserved(ours))
		}
	}
	return total
}
