package subcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// List returns the sub-clusters, without their detail.
func (s *Snapshot) List() api.SubclusterList {
	list := api.SubclusterList{Key: s.view.SubclusterKey(), Subclusters: []api.Subcluster{}, Free: len(s.members[""])}
	for _, name := range slices.Sorted(maps.Keys(s.all)) {
		if c := s.all[name]; !s.gone(c) {
			list.Subclusters = append(list.Subclusters, s.summary(c))
		}
	}
	return list
}

// Get returns one sub-cluster, with its detail.
func (s *Snapshot) Get(name string) (api.Subcluster, error) {
	c := s.all[name]
	if s.gone(c) {
		return api.Subcluster{}, errNoSubcluster(name)
	}
	out := s.summary(c)
	out.Detail = s.detail(c, out.Members)
	return out, nil
}

func (s *Snapshot) summary(c *state.Subcluster) api.Subcluster {
	g, sizing := s.size(c)
	out := api.Subcluster{
		Name: c.Name, Definition: describeDefinition(c.Definition), Deleting: c.Deleting, Revision: c.Revision,
		Wanted: g.Want, Decision: sizing.Decision, Members: []api.Member{},
	}
	if sizing.Scaler.Waiting(s.now) {
		out.Demand = new(api.Demand(sizing.Demand))
	}
	for _, p := range slices.Concat(s.members[c.Name], s.leaving[c.Name]) {
		n := s.view.Node(p.Name)
		m := api.Member{Node: n.Name, State: s.memberState(c, n, p), Since: s.view.AbsentSince(n), Tasks: p.Tasks}
		out.Members = append(out.Members, m)
		if m.State == "ready" || m.State == "offline" {
			out.Ready++
		}
	}
	slices.SortFunc(out.Members, func(a, b api.Member) int { return cmp.Compare(a.Node, b.Node) })
	out.Problems = s.problems(c, g, out.Members)
	if !g.All {
		out.Shortfall = max(out.Wanted-out.Ready, 0)
	}
	for _, q := range s.backlogOf(c).queues {
		out.Waiting = append(out.Waiting, q.What)
	}
	return out
}

func (s *Snapshot) memberState(c *state.Subcluster, n *state.Node, p *fleet.Node) string {
	switch {
	case p.Subcluster != c.Name:
		return "leaving"
	case n.Spec.Membership.Subcluster != c.Name:
		return "joining"
	case p.Cordoned:
		return "cordoned"
	case !c.Group.Counts(p):
		return "gone"
	case p.Absent > 0:
		return "absent"
	case n.Grant.Stands():
		return "changing"
	case p.Ready:
	case s.view.NoOffers(n) != "":
		return "no_offers"
	case len(s.view.Differences(n)) > 0:
		return "drifted"
	case !n.Online() && s.view.AgentOf(n).Connected():
		return "offline" // its agent works on
	case !n.Online():
		return "absent"
	}
	return "ready"
}

func (s *Snapshot) problems(c *state.Subcluster, g fleet.Group, members []api.Member) (problems []string) {
	switch has := s.load(c).Nodes; {
	case c.Halted != "":
		problems = append(problems, haltNotice(c))
	case has < g.Want && g.Named:
		problems = append(problems, "named, but not yet able to join: "+api.ListSome(s.nonMembers(c.Name, g.Nodes)))
		if why := s.atLimit(c); why != "" {
			problems = append(problems, why)
		}
	case has >= max(g.Min, 1) && s.onlyTries(c):
	case has < g.Want && has < max(g.Min, g.Expected()): // room to spare is no problem
		why := cmp.Or(s.atLimit(c), s.whyShort(g))
		problems = append(problems, fmt.Sprintf("too few nodes: it has %d of %d. %s", has, g.Want, why))
	}
	problems = append(problems, s.backlogOf(c).ignored...)
	var out []string
	for _, m := range members {
		// A node that is moving is its operation's affair, and a cordon is meant.
		if m.State == "absent" || m.State == "no_offers" || m.State == "drifted" {
			out = append(out, m.Node)
		}
	}
	if len(out) > 0 && s.view.Cluster().Known(s.now) {
		problems = append(problems, "members that are not in service: "+api.ListSome(out))
	}
	if q := s.quotas[c.Definition.Role]; q.has.Err != nil {
		problems = append(problems, q.has.Err.Error())
	} else if q.lost {
		problems = append(problems, lostNotice(c.Definition.Role))
	}
	return problems
}

// whyShort says what keeps the free nodes from joining g.
func (s *Snapshot) whyShort(g fleet.Group) string {
	counts := map[string]int{}
	for _, n := range s.members[""] {
		counts[cmp.Or(g.Obstacle(new(s.unasked(*n))), "eligible")]++
	}
	var reasons []string
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", counts[why], why))
	}
	return "Free nodes: " + cmp.Or(strings.Join(reasons, ", "), "none")
}
