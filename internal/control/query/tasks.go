package query

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

// Tasks returns those that match, on every agent.
func (s *Service) Tasks(q api.TaskQuery) (api.TaskList, error) {
	v := s.state.Snapshot()
	c, hosts := v.Cluster(), v.Hosts()
	q.Job = jobName(c, q.Job)
	if err := checkTaskQuery(v, q); err != nil {
		return api.TaskList{}, err
	}
	matches := func(want string, has ...string) bool { return want == "" || slices.Contains(has, want) }
	list := api.TaskList{Tasks: []api.Task{}, Doubt: c.Doubt(time.Now())}
	for _, h := range hosts {
		if h.Agent == nil || !matches(q.Node, h.Name) || !matches(q.Subcluster, h.Subcluster()) {
			continue
		}
		first := len(list.Tasks)
		for _, t := range h.Agent.Tasks {
			frameworkName := c.FrameworkName(t.Job.Framework)
			if matches(q.Framework, frameworkName, t.Job.Framework) && matches(q.Job, t.Job.Name) {
				list.Tasks = append(list.Tasks, api.Task{
					ID: t.ID, Name: t.Name, Job: t.Job.Name, Framework: frameworkName, FrameworkID: t.Job.Framework,
					Node: h.Name, Subcluster: h.Subcluster(), Role: t.Role, State: string(t.State), Health: string(health(t, v.Frameworks())),
					CPUs: t.Size.CPUs, Mem: t.Size.Mem, GPUs: t.Size.GPUs, Started: t.Started,
				})
			}
		}
		slices.SortFunc(list.Tasks[first:], func(a, b api.Task) int { return cmp.Compare(a.ID, b.ID) })
	}
	return list, nil
}

// Cluster returns what the master shows.
func (s *Service) Cluster() *cluster.Snapshot { return s.state.Observed().Cluster() }

// checkTaskQuery refuses a name that is probably misspelt, since an empty list would read as "idle".
func checkTaskQuery(v *state.View, q api.TaskQuery) error {
	if err := masterRead(v.Cluster()); err != nil {
		return err
	}
	if _, err := v.FindAny(q.Node); err != nil && q.Node != "" {
		return err
	}
	if q.Subcluster != "" && v.Subcluster(q.Subcluster) == nil {
		return fault.NotFound.Errorf("there is no sub-cluster %q; `attrctl subcluster list` lists them", q.Subcluster)
	}
	_, err := findFrameworks(v.Cluster(), q.Framework)
	return err
}

// masterRead fails if there is nothing at all to answer from.
func masterRead(c *cluster.Snapshot) error {
	if c.Read.IsZero() {
		return fault.MasterUnavailable.Errorf("%s", c.Doubt(time.Now()))
	}
	return nil
}

// findFrameworks returns those of a name or an ID, by ID. With no name it returns none.
func findFrameworks(c *cluster.Snapshot, name string) (found []*cluster.Framework, _ error) {
	var others []string
	for _, f := range c.Frameworks {
		if name != "" && (f.ID == name || f.Name == name) {
			found = append(found, f)
		}
		others = append(others, c.FrameworkName(f.ID))
	}
	if len(found) == 0 && name != "" {
		slices.Sort(others)
		return nil, fault.NotFound.Errorf("the master lists no framework %q; it has %s", name, cmp.Or(api.ListSome(slices.Compact(others)), "none"))
	}
	slices.SortFunc(found, func(a, b *cluster.Framework) int { return strings.Compare(a.ID, b.ID) })
	return found, nil
}

// unready is all that a framework's "no" says: a check may have failed, or may have yet to pass.
const unready cluster.Health = "unready"

// health goes by the checks that t's framework runs, as floors do, where Mesos runs none.
func health(t *cluster.Task, frameworks framework.Reports) cluster.Health {
	if t.Health != cluster.Unchecked || t.State != cluster.Running {
		return t.Health
	}
	switch frameworks.Of(t.Job.Framework).Ready(t) {
	case framework.Yes:
		return cluster.Healthy
	case framework.No:
		return unready
	default:
		return cluster.Unchecked
	}
}
