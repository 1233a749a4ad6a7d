package state

import (
	"maps"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// An index answers, without a look at every node, what would otherwise need one.
// Snapshots have none.
type index struct {
	attributes fleet.Index[string]
	agents     map[string]string // the node of each agent ID
	granted    map[string]bool   // the nodes whose grants stand
	samples    map[change.Job]sample
	// unsettled is false if no node has an eviction on record.
	unsettled bool
}

func newIndex() index {
	return index{
		attributes: fleet.Index[string]{},
		agents:     map[string]string{},
		granted:    map[string]bool{},
		samples:    map[change.Job]sample{},
	}
}

// update takes an empty node for one that does not exist.
func (x *index) update(name string, old, next *Node) {
	if !next.selectsLike(old) {
		x.attributes.Replace(name, old.selectable, next.selectable)
	}
	if x.agents[old.AgentID] == name {
		delete(x.agents, old.AgentID)
	}
	if next.AgentID != "" {
		x.agents[next.AgentID] = name
	}
	delete(x.granted, name)
	if next.Grant.Stands() {
		x.granted[name] = true
	}
	if old.Agent != next.Agent {
		x.countSamples(next.Agent, 1)
		x.countSamples(old.Agent, -1)
	}
}

// awaitReplacements notes the evictions that a node has on record.
func (x *index) awaitReplacements(jobs []EvictedJob) { x.unsettled = x.unsettled || len(jobs) > 0 }

// NodeOfAgent returns the name of the node that has an agent, or "".
func (tx *Tx) NodeOfAgent(agentID string) string { return tx.state.index.agents[agentID] }

// GrantHolders returns the nodes that count against the budget, sorted by name.
func (tx *Tx) GrantHolders() (nodes []*Node) {
	for _, name := range slices.Sorted(maps.Keys(tx.state.index.granted)) {
		nodes = append(nodes, tx.nodes[name])
	}
	return nodes
}
