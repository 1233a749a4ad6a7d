package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func (m Membership) static() bool { return isStatic(m.Role) }

// Gives reports whether m gives a node all that layer does, and no more. A
// tombstone is the node's own affair.
func (m Membership) Gives(layer Membership) bool {
	if m.Subcluster != layer.Subcluster || (m.Role == nil) != (layer.Role == nil) || m.Role != nil && *m.Role != *layer.Role {
		return false
	}
	given := 0
	for name, values := range m.Attributes {
		if len(values) > 0 {
			if given++; !slices.Equal(values, layer.Attributes[name]) {
				return false
			}
		}
	}
	return given == len(layer.Attributes)
}

// Uncovered returns an agent's attributes as they would be in the free pool.
// Selectors are held against these, so joining cannot make a node ineligible.
func (s Spec) Uncovered(agent attributes.List) attributes.List {
	if len(s.Membership.Attributes) == 0 {
		return agent
	}
	list, err := agent.Apply(s.Target(Edit{Membership: &Membership{}}).Attributes)
	if err != nil {
		return agent
	}
	return list
}

// A Transfer is a node's way from one membership to another.
type Transfer struct {
	// Key is the attribute that names the sub-cluster.
	Key string
	// Via is where the operations ahead of this one take the node, if they
	// succeed. The transfer has to hold whether or not they do.
	Via Membership
	// To is a sub-cluster's layer, or the zero value for the free pool.
	To Membership
	// Static are the agent's static resources.
	Static resources.List
	// Unadopt lets the key have the value in the agent's files again.
	Unadopt bool
}

// Transfer returns the edit that makes t, and the agent's static resources
// afterwards, which are nil if they stay as they are.
func (s Spec) Transfer(t Transfer) (Edit, resources.List) {
	from, to := s.Membership, t.To
	edit := Edit{Membership: &to}
	if _, set := s.Attributes[t.Key]; set {
		edit.Unset = []string{t.Key}
	}
	// The files of an adopted node name a group, which must not come back.
	if len(to.Attributes[t.Key]) == 0 && len(s.Base[t.Key]) > 0 && !t.Unadopt {
		to.Attributes = attributes.Patch{t.Key: nil}
		maps.Copy(to.Attributes, t.To.Attributes)
	}

	own, covered := s.Given(t.Static).Role, t.Static.Filter(func(r resources.Resource) bool { return r.Movable() && r.Role() != "*" })
	if from.Role != nil {
		own = from.OwnRole
	}
	if from.static() {
		covered = from.Covered
	}
	switch {
	case to.Role != nil:
		edit.Role, to.OwnRole = to.Role, own
	case from.Role != nil || t.Via.Role != nil:
		edit.Role = cmp.Or(own, &change.Role{Name: "*"})
	}
	switch {
	case to.static():
		to.Covered = covered
	case from.static():
		return edit, giveBack(t.Static, from.Role.Name, covered)
	case t.Via.static():
		return edit, t.Static
	}
	return edit, nil
}

// giveBack frees what a static role holds, and makes the reservations that it
// covered again. The node may have been resized since.
func giveBack(static resources.List, role string, covered resources.List) resources.List {
	taken := static.Filter(func(r resources.Resource) bool { return r.Movable() && r.Role() == role })
	rest, free := static.Minus(taken), taken.Reserved()
	for _, r := range covered.Minus(rest) {
		part := free.Intersect(resources.List{r}.Reserved())
		rest, free = rest.Plus(part.Reserved(r.Reservations...)), free.Minus(part)
	}
	return rest.Plus(free)
}

// AttributesIn returns an agent's attributes as they would be under another membership.
// key is the attribute that names a sub-cluster.
func (s Spec) AttributesIn(m Membership, key string, agent attributes.List) attributes.List {
	edit, _ := s.Transfer(Transfer{Key: key, To: m})
	list, err := agent.Apply(s.Target(edit).Attributes)
	if err != nil {
		return agent
	}
	return list
}
