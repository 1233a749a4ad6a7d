package subcluster

import (
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// FirstAttributes returns those of the sub-cluster that will take a new host because it takes all
// that match, or none. It stores nothing: the node joins as any other does, once it has enrolled.
func (c *Controller) FirstAttributes(h api.NewHost) attributes.Patch {
	v := c.state.Snapshot()
	// An enrolled node that has had an agent has a spec, which a readmission restores.
	if n := v.Node(h.Name); n != nil && n.Enrolled() && n.AgentID != "" || v.Freeze().Frozen || len(h.Attributes.Values(v.SubclusterKey())) > 0 {
		return nil
	}
	var taker *state.Subcluster
	all, selectable := v.Subclusters(), fleet.Selectable(h.Attributes, h.Facts)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch sub := all[name]; {
		case sub.Halted != "" || sub.Group.Named || !sub.Group.From.Matches(selectable):
		case !sub.Group.All && sub.Sizing.Members < sub.Sizing.Wanted:
			return nil // one that is short chooses first, and would pass over a node with another's name
		case sub.Group.All && taker == nil:
			taker = sub
		}
	}
	if taker == nil {
		return nil
	}
	// Until the node has joined, from is held against all of its attributes.
	labelled, err := h.Attributes.Apply(taker.Layer.Attributes)
	if err != nil || !taker.Group.From.Matches(fleet.Selectable(labelled, h.Facts)) {
		return nil
	}
	return taker.Layer.Attributes
}

// givenEarly returns the attributes of a layer that n's host manages and its spec does not know
// of, as after FirstAttributes. They are not the files' own, and must go when the node leaves.
func givenEarly(n *state.Node, layer fleet.Membership) (names []string) {
	if n.Status == nil || n.Profile.Label != layer.Subcluster || len(n.Status.Managed) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(layer.Attributes)) {
		if _, recorded := n.Spec.Base[name]; !recorded && len(n.Status.Managed[name]) > 0 {
			names = append(names, name)
		}
	}
	return names
}
