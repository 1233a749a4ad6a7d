package subcluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/resources"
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
		if why := s.atLimit(c, "", nil); why != "" {
			problems = append(problems, why)
		}
	case has < g.Want && has < max(g.Min, g.Needed): // room to spare is no problem
		why := cmp.Or(s.atLimit(c, "", nil), s.whyShort(g))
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
	if len(out) > 0 {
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

func (s *Snapshot) detail(c *state.Subcluster, members []api.Member) *api.Detail {
	d := &api.Detail{Capacity: map[string]float64{}, Used: map[string]float64{}, Constraints: constraints(c)}
	uses := map[string]*api.FrameworkUse{}
	charge := func(f change.Framework, held resources.List) *api.FrameworkUse {
		if uses[f.Name] == nil {
			uses[f.Name] = &api.FrameworkUse{Name: f.Name, Used: map[string]float64{}}
		}
		addScalars(uses[f.Name].Used, held)
		addScalars(d.Used, held)
		return uses[f.Name]
	}
	for _, m := range members {
		n := s.view.Node(m.Node)
		if n.Agent == nil || m.State == "joining" || !m.Since.IsZero() && n.Cordon == nil {
			continue
		}
		addScalars(d.Capacity, n.Agent.Resources)
		for _, x := range n.Agent.Executors {
			charge(x.Framework, x.Resources)
		}
		for _, t := range n.Agent.Live() {
			charge(t.Framework, t.Resources).Tasks++
		}
		d.Foreign = append(d.Foreign, s.foreignTasks(n)...)
	}
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		d.Frameworks = append(d.Frameworks, *uses[name])
	}
	return d
}

func (s *Snapshot) foreignTasks(n *state.Node) (foreign []api.ForeignTask) {
	why := "was on the node before it joined"
	if role := n.Spec.Membership.Role; role != nil {
		why = "does not run in role " + role.Name
	}
	for _, t := range s.tasksOn(&n.Profile) {
		if n.Host().IsForeign(t) {
			foreign = append(foreign, api.ForeignTask{Node: n.Name, ID: t.ID, Framework: s.view.Cluster().FrameworkName(t.Job.Framework), Why: why})
		}
	}
	return foreign
}

func addScalars(sum map[string]float64, l resources.List) {
	for _, r := range l {
		if r.Value.Kind == attributes.Scalar {
			// Mesos counts in thousandths.
			sum[r.Name] = float64(int64((sum[r.Name]+r.Value.Scalar)*1000+0.5)) / 1000
		}
	}
}

// constraints returns the settings for each scheduler. The name and the key are plain
// words, but a role may hold almost anything.
func constraints(c *state.Subcluster) (lines []api.Constraint) {
	add := func(when bool, scheduler, where, format string, args ...any) {
		if when {
			lines = append(lines, api.Constraint{Scheduler: scheduler, Where: where, Line: fmt.Sprintf(format, args...)})
		}
	}
	labelled, role := !c.Definition.RoleOnly, c.Definition.Role
	inJSON, _ := json.Marshal(role) // a string cannot fail
	inShell := api.ShellWord(role)
	add(labelled, "Marathon", "app", `"constraints": [["%s", "CLUSTER", "%s"]]`, c.Key, c.Name)
	add(role != "", "Marathon", "app", `"acceptedResourceRoles": [%s]`, inJSON)
	add(role != "", "Marathon", "scheduler", "--mesos_role %s", inShell)
	add(labelled, "Spark", "spark-submit", "--conf spark.mesos.constraints=%s:%s", c.Key, c.Name)
	add(role != "", "Spark", "spark-submit", "--conf spark.mesos.role=%s", inShell)
	add(labelled, "Aurora", "job", "constraints = {'%s': '%s'}", c.Key, c.Name)
	add(role != "", "Aurora", "scheduler", "-mesos_role=%s", inShell)
	return lines
}
