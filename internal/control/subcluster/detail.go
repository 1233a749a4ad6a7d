package subcluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/resources"
)

func (s *Snapshot) detail(c *state.Subcluster, members []api.Member) *api.Detail {
	d := &api.Detail{Capacity: map[string]float64{}, Used: map[string]float64{}, Constraints: constraints(c)}
	d.Outside = s.tasksOutside(c)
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

// tasksOutside returns those of c's team that run on other nodes: the tasks in its role, and
// those whose constraints would have them on a member and allow them nowhere in the free pool.
func (s *Snapshot) tasksOutside(c *state.Subcluster) (outside []api.ForeignTask) {
	members, role := s.members[c.Name], c.Definition.Role
	var inside, free framework.Host
	if len(members) > 0 {
		inside, free = s.asMember(members[0], c), s.asMember(members[0], nil)
	}
	for _, h := range s.view.Hosts() {
		// Sub-clusters may share a role.
		if h.Agent == nil || h.Subcluster() == c.Name || role != "" && s.all[h.Subcluster()] != nil && s.all[h.Subcluster()].Definition.Role == role {
			continue
		}
		for _, t := range h.Agent.Tasks {
			why, answers := "", s.view.Frameworks().Of(t.Job.Framework)
			if len(members) > 0 && answers.Allowed(t, inside) == framework.Yes && answers.Allowed(t, free) == framework.No {
				why = "its constraints ask for the sub-cluster"
			} else if role != "" && cluster.Within(t.Role, role) {
				why = "runs in role " + t.Role
			}
			if why != "" {
				outside = append(outside, api.ForeignTask{Node: h.Name, ID: t.ID, Framework: s.view.Cluster().FrameworkName(t.Job.Framework), Why: why})
			}
		}
	}
	return outside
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
	// An app's role is Marathon's own, or the name of the app's top-level group. Neither has a slash.
	flat := role != "" && !strings.Contains(role, "/")
	add(flat, "Marathon", "app in the group /"+role, `"role": %s`, inJSON)
	add(flat, "Marathon", "scheduler, for other apps", "--mesos_role %s", inShell)
	add(flat, "Marathon", "app with no volume", `"acceptedResourceRoles": [%s]`, inJSON)
	add(labelled, "Spark", "spark-submit", "--conf spark.mesos.constraints=%s:%s", c.Key, c.Name)
	add(labelled, "Spark", "spark-submit in cluster mode", "--conf spark.mesos.driver.constraints=%s:%s", c.Key, c.Name)
	add(role != "", "Spark", "spark-submit", "--conf spark.mesos.role=%s", inShell)
	add(labelled, "Aurora", "job", "constraints = {'%s': '%s'}", c.Key, c.Name)
	add(role != "", "Aurora", "scheduler", "-mesos_role=%s", inShell)
	return lines
}
