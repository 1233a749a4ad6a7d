package state

import (
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// Cluster returns what the master shows, which is never nil. Before acting on it, ask its Doubt.
func (v *View) Cluster() *cluster.Snapshot { return v.cluster }

// Frameworks returns what the frameworks have said of their work.
func (v *View) Frameworks() framework.Reports { return v.frameworks }

// AgentOf returns n's agent as the master shows it, or nil if the master does not list it.
func (v *View) AgentOf(n *Node) *cluster.Agent { return v.cluster.Agents[n.AgentID] }

// ObserveCluster takes what the master shows. None of it is stored.
func (s *State) ObserveCluster(c *cluster.Snapshot) {
	_ = s.Write(func(tx *Tx) { tx.cluster, tx.notify = c, true }) // it stores nothing, and so cannot fail
}

// ObserveFrameworks takes what the frameworks have said. None of it is stored.
func (s *State) ObserveFrameworks(r framework.Reports) {
	_ = s.Write(func(tx *Tx) { tx.frameworks, tx.notify = r, true }) // it stores nothing, and so cannot fail
}
