// Package subcluster keeps sub-clusters to their definitions. It plans the moves
// that a request needs, starts those that load and failures call for, and sets the
// quotas and weights of their roles. It decides on snapshots, outside the lock.
package subcluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

// failureMemory is how long placement avoids a node that has failed a change.
const failureMemory = 10 * time.Minute

// A Snapshot is the fleet at one moment, with each node where it is headed. It is for one goroutine.
type Snapshot struct {
	view       *state.View
	now        time.Time
	all        map[string]*state.Subcluster
	nodes      []fleet.Node
	headed     map[string]fleet.Membership
	quotas     map[string]pendingQuota
	unfinished []*state.Operation
	// borrowers has, for each sub-cluster that has been sized to borrow a node, the operation that asks for it.
	borrowers map[string]*state.Operation
	// members are by sub-cluster. leaving are those still in one, but headed elsewhere.
	members, leaving map[string][]*fleet.Node
	// These are worked out on first use: by selector, and by sub-cluster.
	matching   map[string][]*fleet.Node
	limits     map[string]*limit // by prefix
	backlogs   map[string]backlog
	wantOffers map[string][]*cluster.Framework
	// unnamed is the waiting work that is in no backlog.
	unnamed []framework.Demand
}

// NewSnapshot goes through every node, so v should be a snapshot of the state.
func NewSnapshot(v *state.View) *Snapshot {
	s := &Snapshot{
		view: v, now: time.Now(), all: v.ExpectedSubclusters(), headed: destinations(v), quotas: pendingQuotas(v),
		unfinished: v.Unfinished(),
		borrowers:  map[string]*state.Operation{},
		nodes:      make([]fleet.Node, 0, v.NodeCount()),
		members:    map[string][]*fleet.Node{},
		leaving:    map[string][]*fleet.Node{},
		matching:   map[string][]*fleet.Node{},
		limits:     map[string]*limit{},
	}
	for n := range v.Nodes() {
		s.nodes = append(s.nodes, s.profile(n))
		p := &s.nodes[len(s.nodes)-1]
		s.members[p.Subcluster] = append(s.members[p.Subcluster], p)
		if at := n.Spec.Membership.Subcluster; at != p.Subcluster {
			s.leaving[at] = append(s.leaving[at], p)
		}
	}
	return s
}

// destinations returns where unfinished operations are taking nodes.
func destinations(v *state.View) map[string]fleet.Membership {
	headed := map[string]fleet.Membership{}
	for _, op := range v.Unfinished() {
		if op.Regrouping == nil {
			continue
		}
		for _, c := range op.Changes {
			if !c.State.Ended() {
				headed[c.Node] = *c.Intent.Edit.Membership
			}
		}
	}
	return headed
}

// profile returns what placement knows of n.
func (s *Snapshot) profile(n *state.Node) fleet.Node {
	p := n.Profile
	if a := s.view.AgentOf(n); a != nil {
		n.Host().AddUse(&p, a)
	}
	p.NoRestart = n.Status != nil && n.Status.NoRestart != ""
	p.NoOffers = n.Cordon != nil || !n.Grant.Stands() && s.view.NoOffers(n) != ""
	if since := s.view.AbsentSince(n); !since.IsZero() {
		p.Absent = max(s.now.Sub(since), 1)
	}
	if !s.view.Restoring(n) {
		// What a node reports in mid-change says nothing of how it will be afterwards.
		obstacle, _ := s.view.Obstacle(n, state.BlocksPlacement)
		p.Ready = obstacle == 0 || n.Grant.Stands() && n.Online()
	}
	p.Tenure = s.now.Sub(n.MemberSince)
	p.Failed = s.now.Sub(n.Failed) < failureMemory
	if m, moving := s.headed[n.Name]; moving {
		p.Subcluster, p.Moving, p.Label = m.Subcluster, true, ""
		if from := n.Spec.Membership.Subcluster; from != "" && from != m.Subcluster {
			p.Room = p.Capacity // as it will be once the work on it has gone
		}
	}
	return p
}

// membership returns the one that n has, or is about to have.
func (s *Snapshot) membership(n *state.Node) fleet.Membership {
	if m, moving := s.headed[n.Name]; moving {
		return m
	}
	return n.Spec.Membership
}

// counted returns the members that count toward c's size.
func (s *Snapshot) counted(c *state.Subcluster) []*fleet.Node {
	return slices.DeleteFunc(slices.Clone(s.members[c.Name]), func(n *fleet.Node) bool { return !c.Group.Counts(n) })
}

func (s *Snapshot) load(c *state.Subcluster) fleet.Load { return fleet.LoadOf(s.counted(c)) }

// size returns c's group as it should be now, and the sizing that has led to that.
func (s *Snapshot) size(c *state.Subcluster) (fleet.Group, state.Sizing) {
	g, sizing := c.Group, c.Sizing
	g.Skipped, sizing.Decision = c.Skipped, ""
	switch {
	case g.All:
		g.Want = len(s.members[c.Name])
	case g.Elastic():
		pool := fleet.Pool{Members: s.counted(c), Blind: s.blind(c), Others: func() []*fleet.Node {
			return slices.DeleteFunc(slices.Clone(s.eligible(c)), func(n *fleet.Node) bool { return n.Subcluster == c.Name })
		}}
		queues := slices.Concat(s.backlogOf(c).queues, sizing.Trial.Queues(&g, s.subscribersOf(c), pool.Members, s.now))
		sizing.Decision = sizing.Scaler.Size(&g, pool, queues, s.now)
	}
	sizing.Decision = cmp.Or(s.borrow(c, &g), sizing.Decision)
	sizing.Wanted, sizing.Members = g.Want, len(s.members[c.Name])
	return g, sizing
}

// eligible returns the nodes that match c's from, wherever they are, by name.
func (s *Snapshot) eligible(c *state.Subcluster) []*fleet.Node {
	nodes, known := s.matching[c.Definition.From]
	if !known {
		for i := range s.nodes {
			if n := &s.nodes[i]; c.Group.From.Matches(n.Attributes) {
				nodes = append(nodes, n)
			}
		}
		slices.SortFunc(nodes, func(a, b *fleet.Node) int { return cmp.Compare(a.Name, b.Name) })
		s.matching[c.Definition.From] = nodes
	}
	return nodes
}

// memberNames returns the nodes that are in a sub-cluster or headed there, sorted.
func (s *Snapshot) memberNames(name string) (names []string) {
	for _, n := range s.members[name] {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return names
}

// nonMembers returns those of nodes that are neither in a sub-cluster nor headed there.
func (s *Snapshot) nonMembers(name string, nodes []string) []string {
	members := s.memberNames(name)
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		_, in := slices.BinarySearch(members, node)
		return in
	})
}

// held counts the nodes that are in a sub-cluster, headed there, or leaving it.
func (s *Snapshot) held(name string) int { return len(s.members[name]) + len(s.leaving[name]) }

// gone reports whether c is deleted, and nothing of it is left but its record.
func (s *Snapshot) gone(c *state.Subcluster) bool {
	return c == nil || c.Deleting && s.held(c.Name) == 0
}

func errNoSubcluster(name string) error {
	return fault.NotFound.Errorf("there is no sub-cluster %q; `attrctl subcluster list` lists them", name)
}
