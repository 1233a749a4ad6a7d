package state

import (
	"cmp"
	"iter"
	"maps"
	"strings"

	"github.com/attrctl/attrctl/internal/cluster"
)

// An unmanaged node stands for an agent that no enrolled node has. It is a node with no
// credential: it follows what the master shows, and is stored only while it is cordoned.

// InstallAdvice says how an unmanaged node becomes an enrolled one.
const InstallAdvice = "run `nodeagent init` and `nodeagent install` on the host"

// Enrolled is false for an unmanaged node.
func (r *NodeRecord) Enrolled() bool { return r.SecretHash != "" }

// Unmanaged yields the unmanaged nodes, in no order.
func (v *View) Unmanaged() iter.Seq[*Node] { return maps.Values(v.unmanaged) }

// CordonedBy returns the node whose cordon keeps n's agent from offers, or nil. That is n
// itself, or the enrolled node on whose host n is the new agent.
func (v *View) CordonedBy(n *Node) *Node {
	for _, holder := range []*Node{n, v.nodes[n.Replaces]} {
		if holder != nil && holder.StaysCordoned() {
			return holder
		}
	}
	return nil
}

// LiftCordon ends an uncordon that began on an unmanaged node. Any other ends with the result of a grant.
func (tx *Tx) LiftCordon(name string) {
	tx.saveNode(name, func(n *Node) {
		if n.Cordon = nil; n.Enrolled() {
			n.Revision = tx.nextRevision()
		}
	})
}

// movedTo reports whether the master has n's agent, which may be nil, elsewhere than n says.
func (n *Node) movedTo(a *cluster.Agent) bool {
	return a != nil && a.IP != "" && (n.IP != a.IP || n.Port != a.Port)
}

// locate notes where the master has n's agent.
func (n *Node) locate(a *cluster.Agent) {
	if n.movedTo(a) {
		n.IP, n.Port = a.IP, a.Port
	}
}

// A place is what a reimaged host keeps. The port tells the agents of one host apart.
type place struct{ hostname, port string }

func placeOf(hostname, port string) place { return place{strings.ToLower(hostname), port} }

// listUnmanaged gives each agent that no enrolled node has an unmanaged node, and drops
// those that stand for nothing. It also notes where the other agents are. It stores nothing:
// a new server works the same out again.
func (tx *Tx) listUnmanaged() {
	bare := map[string]*cluster.Agent{}
	for id, a := range tx.cluster.Agents {
		if n := tx.nodes[tx.NodeOfAgent(id)]; n == nil {
			bare[id] = a
		} else if n.movedTo(a) {
			tx.noteNode(n.Name, func(n *Node) { n.IP, n.Port, n.placeUnstored = a.IP, a.Port, true })
		}
	}
	replaces, names := tx.replacements(bare), make(map[string]string, len(bare))
	for name, n := range tx.unmanaged {
		if n.Cordon != nil {
			names[n.AgentID] = name
		}
	}
	for id, name := range replaces {
		if n := tx.unmanaged[name]; n != nil && names[id] == "" {
			delete(names, n.AgentID)
			names[id] = name
		}
	}
	tx.nameTheRest(bare, names)
	for name, n := range tx.unmanaged {
		if n.Cordon == nil && (bare[n.AgentID] == nil || names[n.AgentID] != name) {
			tx.replaceNode(n, nil)
		}
	}
	for id, a := range bare {
		tx.showAgent(names[id], a, replaces[id])
	}
}

// compareListings reports whether two pictures have the same agents, connected and placed alike.
// If so, it returns the IDs of those whose attributes differ.
func compareListings(before, after *cluster.Snapshot) (retagged []string, alike bool) {
	alike = maps.EqualFunc(before.Agents, after.Agents, func(a, b *cluster.Agent) bool {
		if a == b {
			return true
		}
		if !a.Attributes.Equal(b.Attributes) {
			retagged = append(retagged, a.ID)
		}
		return a.Connected() == b.Connected() && a.Hostname == b.Hostname && a.IP == b.IP && a.Port == b.Port
	})
	return retagged, alike
}

// replacements returns, by the ID of a bare agent, the node whose own agent has gone from the same place.
func (tx *Tx) replacements(bare map[string]*cluster.Agent) map[string]string {
	if len(bare) == 0 {
		return nil
	}
	vacated := map[place]string{}
	for _, nodes := range []map[string]*Node{tx.unmanaged, tx.nodes} {
		for name, n := range nodes {
			if n.AgentID != "" && (n.Enrolled() || n.Cordon != nil) && !tx.AgentOf(n).Connected() {
				vacated[placeOf(cmp.Or(n.Hostname, name), n.Port)] = name
			}
		}
	}
	if len(vacated) == 0 {
		return nil
	}
	candidates := map[string][]string{}
	for id, a := range bare {
		// A node's port is not known until the master has listed its agent.
		if name := cmp.Or(vacated[placeOf(a.Hostname, a.Port)], vacated[placeOf(a.Hostname, "")]); name != "" && a.Connected() {
			candidates[name] = append(candidates[name], id)
		}
	}
	replaces := map[string]string{}
	for name, ids := range candidates {
		if len(ids) == 1 { // a hostname that many have, such as localhost, names no host
			replaces[ids[0]] = name
		}
	}
	return replaces
}

// nameTheRest adds to names, by agent ID, the agent's hostname, or its ID where that would be ambiguous.
func (tx *Tx) nameTheRest(bare map[string]*cluster.Agent, names map[string]string) {
	onHost := map[string]int{}
	for id, a := range bare {
		if names[id] == "" {
			onHost[a.Hostname]++
		}
	}
	taken := func(name string) bool {
		n := tx.Node(name)
		return n != nil && (n.Enrolled() || n.Cordon != nil)
	}
	for id, a := range bare {
		if names[id] != "" {
			continue
		}
		name := a.Hostname
		if onHost[name] > 1 || taken(name) || !IsNodeName(name) {
			for name = id; taken(name) || onHost[name] > 0; {
				name += "_"
			}
		}
		names[id] = name
	}
}

// showAgent has an unmanaged node stand for a.
func (tx *Tx) showAgent(name string, a *cluster.Agent, replaces string) {
	old := tx.unmanaged[name]
	if tx.nodes[replaces] == nil {
		replaces = ""
	}
	if old == nil {
		old = newNode(NodeRecord{Name: name}, tx.key)
		tx.replaceNode(nil, old)
	} else if old.AgentID == a.ID && old.Replaces == replaces && !old.movedTo(a) && old.Attributes.Equal(a.Attributes) {
		return
	}
	tx.noteNode(name, func(n *Node) {
		n.AgentID, n.Hostname, n.Attributes, n.Replaces = a.ID, a.Hostname, a.Attributes, replaces
		n.locate(a)
		n.derive(old, tx.key)
	})
}

// absorb gives an enrolled node the cordon of the unmanaged one that has stood for its new agent, and drops that one.
func (tx *Tx) absorb(name string) {
	for _, bare := range tx.unmanaged {
		if bare.AgentID != tx.nodes[name].AgentID {
			continue
		}
		tx.Forget(bare.Name)
		tx.saveNode(name, func(n *Node) {
			if n.Hostname = bare.Hostname; n.Cordon == nil && bare.Cordon != nil {
				n.Cordon, n.Revision = bare.Cordon, tx.nextRevision()
			}
		})
	}
}
