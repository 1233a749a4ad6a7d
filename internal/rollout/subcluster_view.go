package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// Subclusters returns them all, without their detail.
func (e *Engine) Subclusters() api.SubclusterList {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.survey()
	list := api.SubclusterList{Key: e.SubclusterKey, Subclusters: []api.Subcluster{}, Free: len(s.members[""])}
	for _, name := range slices.Sorted(maps.Keys(e.subclusters.all)) {
		if c := e.subclusters.all[name]; !s.vanished(c) {
			list.Subclusters = append(list.Subclusters, s.view(c))
		}
	}
	return list
}

// Subcluster returns one, with its detail.
func (e *Engine) Subcluster(name string) (api.Subcluster, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s, c := e.survey(), e.subclusters.all[name]
	if s.vanished(c) {
		return api.Subcluster{}, errNoSubcluster(name)
	}
	v := s.view(c)
	v.Detail = s.detail(c, v.Members)
	return v, nil
}

func (s *survey) view(c *subcluster) api.Subcluster {
	g, why := s.peek(c)
	v := api.Subcluster{Name: c.Name, Definition: c.Definition, Wanted: g.Want, Decision: why, Members: []api.Member{}, Deleting: c.Deleting, Revision: c.Revision}
	if c.scaler.Waiting(s.now) {
		v.Demand = new(c.demand)
	}
	for _, f := range slices.Concat(s.members[c.Name], s.leaving[c.Name]) {
		m := api.Member{Node: f.Name, State: s.standing(c, f), Since: s.nodes[f.Name].sighting.lost, Tasks: f.Tasks}
		if v.Members = append(v.Members, m); m.State == "ready" {
			v.Ready++
		}
	}
	slices.SortFunc(v.Members, func(a, b api.Member) int { return cmp.Compare(a.Node, b.Node) })
	v.Shortfall = max(v.Wanted-v.Ready, 0)

	switch has := s.load(c).Nodes; {
	case c.Halted != "":
		v.Problems = append(v.Problems, c.haltNotice())
	case has < g.Want && g.Named:
		members := s.memberNames(c.Name)
		absent := slices.DeleteFunc(slices.Clone(g.Nodes), func(name string) bool {
			_, in := slices.BinarySearch(members, name)
			return in
		})
		v.Problems = append(v.Problems, "named, but not yet able to join: "+some(absent))
		if why := s.atLimit(c, "", nil); why != "" {
			v.Problems = append(v.Problems, why)
		}
	case has < g.Want:
		v.Problems = append(v.Problems, fmt.Sprintf("too few nodes: it has %d of %d. %s", has, g.Want, cmp.Or(s.atLimit(c, "", nil), s.whyShort(g))))
	}
	if r, ok := s.subclusters.shares.refused[c.Definition.Role]; ok {
		v.Problems = append(v.Problems, r.err.Error())
	}
	return v
}

func (s *survey) standing(c *subcluster, f *fleet.Node) string {
	switch n := s.nodes[f.Name]; {
	case f.Subcluster != c.Name:
		return "leaving"
	case n.Spec.Membership.Subcluster != c.Name:
		return "joining"
	case !c.group.Counts(f):
		return "gone"
	case f.Absent > 0:
		return "absent"
	case f.Cordoned:
		return "cordoned"
	case n.granted():
		return "changing"
	}
	return "ready"
}

// whyShort says what keeps the free nodes from joining g.
func (s *survey) whyShort(g fleet.Group) string {
	counts := map[string]int{}
	for _, f := range s.members[""] {
		counts[cmp.Or(g.Obstacle(new(s.unasked(*f))), "eligible")]++
	}
	var parts []string
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[why], why))
	}
	return "Free nodes: " + cmp.Or(strings.Join(parts, ", "), "none")
}

func (s *survey) detail(c *subcluster, members []api.Member) *api.Detail {
	d := &api.Detail{Capacity: map[string]float64{}, Used: map[string]float64{}, Constraints: c.aim()}
	uses := map[string]*api.FrameworkUse{}
	charge := func(f restart.Framework, held resources.List) *api.FrameworkUse {
		if uses[f.Name] == nil {
			uses[f.Name] = &api.FrameworkUse{Name: f.Name, Used: map[string]float64{}}
		}
		addScalars(uses[f.Name].Used, held)
		addScalars(d.Used, held)
		return uses[f.Name]
	}
	for _, m := range members {
		n := s.nodes[m.Node]
		if n.agent == nil || m.State == "joining" || !m.Since.IsZero() {
			continue
		}
		addScalars(d.Capacity, n.agent.Resources)
		for _, x := range n.agent.Executors {
			charge(x.Framework, x.Resources)
		}
		for _, t := range n.agent.Live() {
			charge(t.Framework, t.Resources).Tasks++
			if why := foreign(n, t); why != "" {
				d.Foreign = append(d.Foreign, api.ForeignTask{Node: n.Name, ID: t.ID, Framework: t.Framework.Name, Why: why})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		d.Frameworks = append(d.Frameworks, *uses[name])
	}
	return d
}

// foreign says why t is not the work of its node's sub-cluster, or returns "".
// Mesos does not record the constraints that a task was placed by.
func foreign(n *node, t restart.Task) string {
	if role := n.Spec.Membership.Role; role != nil {
		if !slices.ContainsFunc(t.Resources, func(r resources.Resource) bool { return strings.HasPrefix(r.Role()+"/", role.Name+"/") }) {
			return "holds nothing of role " + role.Name
		}
	} else if slices.Contains(n.Inherited, t.ID) {
		return "was on the node before it joined"
	}
	return ""
}

func addScalars(sum map[string]float64, l resources.List) {
	for _, r := range l {
		if r.Value.Kind == attributes.Scalar {
			// Mesos counts in thousandths.
			sum[r.Name] = float64(int64((sum[r.Name]+r.Value.Scalar)*1000+0.5)) / 1000
		}
	}
}
