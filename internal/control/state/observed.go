package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// Observed is what the master and the frameworks show. None of it is stored, and
// each part is replaced whole, so a copy may be read without the lock.
type Observed struct {
	cluster    *cluster.Snapshot
	frameworks framework.Reports
	// waiting is the frameworks' demand, and running how many tasks those jobs had at the time.
	waiting []framework.Demand
	running []int
	// lost holds, by node, since when this server has seen Mesos without its agent.
	lost map[string]time.Time
}

// Observed returns a copy of what has been observed.
func (s *State) Observed() (o *Observed) {
	s.Read(func(v *View) { o = new(v.Observed) })
	return o
}

// ObserveCluster takes what the master shows. Calls must not overlap.
func (s *State) ObserveCluster(c *cluster.Snapshot) {
	before := s.Observed().cluster
	retagged, alike := compareListings(before, c)
	_ = s.Write(func(tx *Tx) { // it stores nothing, and so cannot fail
		tx.cluster, tx.notify = c, true
		// Most pictures differ only in tasks, or in attributes that their nodes report. The next
		// whole read catches up with changes to nodes.
		unmanaged := func(agentID string) bool { return tx.NodeOfAgent(agentID) == "" }
		if alike && c.Read.Equal(before.Read) && !slices.ContainsFunc(retagged, unmanaged) {
			return
		}
		tx.listUnmanaged()
		if now := time.Now(); c.Known(now) {
			tx.lost = tx.lostNodes(now)
		}
	})
}

func (v *View) lostNodes(now time.Time) map[string]time.Time {
	lost := map[string]time.Time{}
	for name, n := range v.nodes {
		if v.AgentOf(n).Connected() || n.Grant.Stands() && n.Online() { // a restart takes it away for a moment
			continue
		}
		if lost[name] = v.lost[name]; lost[name].IsZero() {
			lost[name] = now
		}
	}
	return lost
}

// ObserveFrameworks takes what the frameworks have said.
func (s *State) ObserveFrameworks(r framework.Reports) {
	var waiting []framework.Demand
	var running []int
	old := s.Observed()
	c, before := old.cluster, map[change.Job]framework.Demand{}
	for _, d := range old.waiting {
		before[d.Job] = d
	}
	for _, report := range r.All {
		if report.Answers == nil {
			continue
		}
		for _, d := range report.Answers.Waiting() {
			if d.Since = before[d.Job].Since; d.Since.IsZero() || d.Count < before[d.Job].Count {
				d.Since = time.Now()
			}
			waiting, running = append(waiting, d), append(running, len(c.Jobs()[d.Job]))
		}
	}
	_ = s.Write(func(tx *Tx) { // it stores nothing, and so cannot fail
		tx.frameworks, tx.waiting, tx.running, tx.notify = r, waiting, running, true
	})
}

// Waiting returns the work that frameworks have yet to place, less what has started since they said so.
func (o *Observed) Waiting() (waiting []framework.Demand) {
	for i, d := range o.waiting {
		if d.Count -= max(len(o.cluster.Jobs()[d.Job])-o.running[i], 0); d.Count > 0 {
			waiting = append(waiting, d)
		}
	}
	return waiting
}

// Cluster returns what the master shows, which is never nil. Before acting on it, ask its Doubt.
func (o *Observed) Cluster() *cluster.Snapshot { return o.cluster }

// Frameworks returns what the frameworks have said of their work.
func (o *Observed) Frameworks() framework.Reports { return o.frameworks }

// AgentOf returns n's agent as the master shows it, or nil if the master does not list it.
func (o *Observed) AgentOf(n *Node) *cluster.Agent { return o.cluster.Agents[n.AgentID] }

// LostSince returns since when Mesos has been without n's agent, or zero if it has it.
func (o *Observed) LostSince(n *Node) time.Time {
	if o.AgentOf(n).Connected() {
		return time.Time{}
	}
	return o.lost[n.Name]
}

// AbsentSince returns since when n has been lost to Mesos or cordoned, or zero if it is
// neither. A silent nodeagent does not count: its agent's tasks run on.
func (o *Observed) AbsentSince(n *Node) time.Time {
	since := o.LostSince(n)
	if n.Cordon != nil && (since.IsZero() || n.Cordon.Since.Before(since)) {
		return n.Cordon.Since
	}
	return since
}

// NoOffers says why n's agent gets no new tasks. It returns "" if it does, or if the master has never been read.
func (o *Observed) NoOffers(n *Node) string {
	if down := o.MachineDown(n); down != "" || o.cluster.Read.IsZero() {
		return down
	}
	why := o.AgentOf(n).NoOffers()
	if why == "" && n.Online() && n.Agent != nil && n.Agent.Draining {
		return "its agent has not finished a drain, and kills every new task"
	}
	return why
}

// MachineDown says that the master turns n's agent away for maintenance, or returns "".
func (o *Observed) MachineDown(n *Node) string {
	for _, m := range o.cluster.Down {
		if m.Hostname != "" && strings.EqualFold(m.Hostname, n.Hostname) && o.AgentOf(n) == nil {
			return "its machine is marked DOWN at the master, which shuts its agent down; " +
				"post the machine to the master's /machine/up, and then start the agent"
		}
	}
	return ""
}

// Differences lists where Mesos has n otherwise than its record says, as after a restore.
// A node that is being changed has none.
func (o *Observed) Differences(n *Node) []string {
	a := o.AgentOf(n)
	if !a.Connected() || n.Grant != nil || n.Readmission.AwaitsAgent() {
		return nil
	}
	return n.Spec.Differences(a.Attributes)
}

// Doubt says why attrctl must move nothing by itself, or returns "".
func (v *View) Doubt() string {
	if why := v.cluster.Doubt(time.Now()); why != "" {
		return why
	}
	silent := 0
	for _, n := range v.nodes {
		if n.Cordon == nil && (n.Vanished() || !v.LostSince(n).IsZero()) {
			silent++
		}
	}
	// So many are more likely to have lost a link than to have failed.
	if silent >= 3 && 3*silent > len(v.nodes) {
		return fmt.Sprintf("%d of %d nodes are cut off from attrctl or from the master", silent, len(v.nodes))
	}
	return ""
}
