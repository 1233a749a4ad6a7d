package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fault"
)

// A Host is a node, enrolled or unmanaged, with its agent.
type Host struct {
	Name string
	Node *Node
	// Agent is nil if the master does not list it.
	Agent *cluster.Agent
}

// Hosts returns them all, sorted by name.
func (v *View) Hosts() []Host {
	hosts := make([]Host, 0, len(v.nodes)+len(v.unmanaged))
	for _, nodes := range []map[string]*Node{v.nodes, v.unmanaged} {
		for _, n := range nodes {
			hosts = append(hosts, Host{n.Name, n, v.AgentOf(n)})
		}
	}
	slices.SortFunc(hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	return hosts
}

// Matches reports whether a selector picks h.
func (h Host) Matches(sel attributes.Selector) bool { return sel.Matches(h.Node.selectable) }

// Subcluster returns "" for a host that is in none.
func (h Host) Subcluster() string { return h.Node.Spec.Membership.Subcluster }

// FindAny returns the node, enrolled or unmanaged, of a name that a user gave.
func (v *View) FindAny(name string) (*Node, error) {
	if n := v.Node(name); n != nil {
		return n, nil
	}
	return nil, fault.NotFound.Errorf("there is no node %q; `attrctl nodes` lists them", name)
}

// FindNode is FindAny for what only an enrolled node can do.
func (v *View) FindNode(name string) (*Node, error) {
	n, err := v.FindAny(name)
	if err == nil && !n.Enrolled() {
		return nil, fault.Conflict.Errorf("%s is unmanaged: it has no nodeagent, so it can only be cordoned and uncordoned; %s", name, InstallAdvice)
	}
	return n, err
}

// Select returns those of the named nodes, or of all that are enrolled, that match a selector, sorted by name.
func (v *View) Select(names []string, selector string) ([]*Node, error) {
	return selectNodes(names, selector, v.FindNode, v.nodes)
}

// SelectAny is Select with the unmanaged nodes too.
func (v *View) SelectAny(names []string, selector string) ([]*Node, error) {
	return selectNodes(names, selector, v.FindAny, v.nodes, v.unmanaged)
}

// SelectUnmanaged returns the unmanaged nodes that match a selector, sorted by name.
func (v *View) SelectUnmanaged(selector string) ([]*Node, error) {
	return selectNodes(nil, selector, nil, v.unmanaged)
}

func selectNodes(names []string, selector string, find func(string) (*Node, error), all ...map[string]*Node) ([]*Node, error) {
	sel, err := attributes.ParseSelector(selector)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	nodes := make([]*Node, len(names))
	for i, name := range names {
		if nodes[i], err = find(name); err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		for _, some := range all {
			nodes = slices.AppendSeq(nodes, maps.Values(some))
		}
	}
	return matching(sel, nodes), nil
}
