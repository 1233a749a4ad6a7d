package state

import (
	"cmp"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/cluster"
)

// A Host is an enrolled node, an agent that the master lists, or as a rule both.
type Host struct {
	Name string
	// Node is nil for an agent with no nodeagent, and Agent for a node that the master does not list.
	Node  *Node
	Agent *cluster.Agent
}

// Hosts returns them all, sorted by name. An agent with no nodeagent goes by its
// hostname, or by its ID where that would be ambiguous.
func (v *View) Hosts() []Host {
	hosts := make([]Host, 0, max(len(v.nodes), len(v.cluster.Agents)))
	managed := make(map[string]bool, len(v.nodes))
	for _, n := range v.nodes {
		hosts, managed[n.AgentID] = append(hosts, Host{n.Name, n, v.AgentOf(n)}), true
	}
	onHost := map[string]int{}
	for id, a := range v.cluster.Agents {
		if !managed[id] {
			hosts = append(hosts, Host{Name: a.Hostname, Agent: a})
			onHost[a.Hostname]++
		}
	}
	for i, h := range hosts {
		if h.Node == nil && (onHost[h.Name] > 1 || v.nodes[h.Name] != nil) {
			hosts[i].Name = h.Agent.ID
		}
	}
	slices.SortFunc(hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	return hosts
}

// Matches reports whether a selector picks h.
func (h Host) Matches(sel attributes.Selector) bool {
	if h.Node == nil {
		return sel.Matches(h.Agent.Attributes)
	}
	return sel.Matches(h.Node.selectable)
}

// Subcluster returns "" for a host that is in none.
func (h Host) Subcluster() string {
	if h.Node == nil {
		return ""
	}
	return h.Node.Spec.Membership.Subcluster
}
