// Package subcluster keeps sub-clusters to their definitions. It plans the moves
// that a request needs, starts those that load and failures call for, and sets the
// quotas and weights of their roles. It decides on snapshots, outside the lock.
package subcluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// failureMemory is how long placement avoids a node that has failed a change.
const failureMemory = 10 * time.Minute

// A Snapshot is the fleet at one moment, with each node where it is headed. It is for one goroutine.
type Snapshot struct {
	view   *state.View
	now    time.Time
	all    map[string]*state.Subcluster
	nodes  []fleet.Node
	headed map[string]fleet.Membership
	quotas map[string]pendingQuota
	// members are by sub-cluster. leaving are those still in one, but headed elsewhere.
	members, leaving map[string][]*fleet.Node
	typical          map[string]fleet.Amount // by selector
}

// NewSnapshot goes through every node, so v must be a snapshot of the state.
func NewSnapshot(v *state.View) *Snapshot {
	s := &Snapshot{
		view: v, now: time.Now(), all: v.ExpectedSubclusters(), headed: destinations(v), quotas: pendingQuotas(v),
		nodes:   make([]fleet.Node, 0, v.NodeCount()),
		members: map[string][]*fleet.Node{},
		leaving: map[string][]*fleet.Node{},
		typical: map[string]fleet.Amount{},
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

// load sums up the members that count.
func (s *Snapshot) load(c *state.Subcluster) (l fleet.Load) {
	for _, n := range s.members[c.Name] {
		if c.Group.Counts(n) {
			l.Add(n)
		}
	}
	return l
}

// size returns c's group as it should be now, and the sizing that has led to that.
func (s *Snapshot) size(c *state.Subcluster) (fleet.Group, state.Sizing) {
	g, sizing := c.Group, c.Sizing
	g.Skipped, sizing.Decision = c.Skipped, ""
	if g.Elastic() {
		load := s.load(c)
		typical := load.Typical()
		if typical == (fleet.Amount{}) && sizing.Scaler.Waiting(s.now) {
			typical = s.typicalEligible(c)
		}
		g.Want, sizing.Decision = sizing.Scaler.Size(g, load, typical, s.now)
		g.Needs = sizing.Scaler.Needs()
	}
	sizing.Wanted, sizing.Members = g.Want, len(s.members[c.Name])
	return g, sizing
}

// typicalEligible returns the mean capacity of the nodes that c may have.
func (s *Snapshot) typicalEligible(c *state.Subcluster) fleet.Amount {
	if _, known := s.typical[c.Definition.From]; !known {
		var l fleet.Load
		for i := range s.nodes {
			if n := &s.nodes[i]; n.Absent == 0 && c.Group.From.Matches(n.Attributes) {
				l.Add(n)
			}
		}
		s.typical[c.Definition.From] = l.Typical()
	}
	return s.typical[c.Definition.From]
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

// listSome lists the first few of words.
func listSome(words []string) string {
	const most = 8
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}
