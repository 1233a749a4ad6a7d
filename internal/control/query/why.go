package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/resources"
)

// mostWork bounds an answer, since each entry goes through every node.
const mostWork = 20

// smallestOffer is the least that the master offers.
var smallestOffer = cluster.Size{CPUs: 0.01, Mem: 32}

// A waiting is one kind of task that is, or may be, waiting for a place.
type waiting struct {
	fleet.Shape
	// demand is nil unless the framework has told of the task. origin says where its size comes from.
	demand *framework.Demand
	origin string
	// guessed is true if neither the framework nor the user has said that there is such a task.
	guessed bool
}

// Why says why the work of a framework, or in a role, is not placed.
func (s *Service) Why(q api.WhyQuery) (api.Why, error) {
	v := s.state.Snapshot()
	c, size := v.Cluster(), cluster.Size{CPUs: q.CPUs, Mem: q.Mem, GPUs: q.GPUs}
	if q.Framework == "" && q.Role == "" {
		return api.Why{}, fault.Invalid.Errorf("give a framework or a role")
	}
	invalid := cmp.Or(resources.CheckRole(cmp.Or(q.Role, "*")), fleet.Shape{Task: cmp.Or(size, smallestOffer)}.Check())
	frameworks, err := findFrameworks(c, q.Framework)
	if err := cmp.Or(fault.Invalid.Wrap(invalid), masterRead(c), err); err != nil {
		return api.Why{}, err
	}
	if q.Framework == "" {
		frameworks = subscribers(c, q.Role)
	}

	var all []waiting
	for _, f := range frameworks {
		roles := f.Roles
		if q.Role != "" || len(roles) == 0 {
			roles = []string{cmp.Or(q.Role, "*")}
		}
		for _, role := range roles {
			all = append(all, waitingOf(c, v.Frameworks().Of(f.ID), fleet.Shape{Task: size, Framework: f, Role: role})...)
		}
	}
	if len(frameworks) == 0 {
		all = waitingOf(c, framework.Silent{}, fleet.Shape{Task: size, Role: q.Role})
	}

	why := api.Why{Doubt: c.Doubt(time.Now())}
	if len(all) > mostWork {
		why.Doubt = cmp.Or(why.Doubt, fmt.Sprintf("only %d of %d kinds of task are shown; name one framework and one role", mostWork, len(all)))
		all = all[:mostWork]
	}
	e := explainer{view: v, hosts: v.Hosts(), subclusters: subcluster.NewSnapshot(v).List().Subclusters}
	for _, w := range all {
		why.Work = append(why.Work, e.explain(w))
	}
	return why, nil
}

func subscribers(c *cluster.Snapshot, role string) (found []*cluster.Framework) {
	for _, id := range slices.Sorted(maps.Keys(c.Frameworks)) {
		if f := c.Frameworks[id]; slices.Contains(f.Roles, role) {
			found = append(found, f)
		}
	}
	return found
}

// waitingOf returns the tasks to try for a shape whose size may be missing. Mesos has no queue,
// so unless the framework tells, that size can only be guessed.
func waitingOf(c *cluster.Snapshot, answers framework.Answers, shape fleet.Shape) (all []waiting) {
	if shape.Task != (cluster.Size{}) {
		return []waiting{{Shape: shape, origin: "as given"}}
	}
	for _, d := range answers.Waiting() {
		if cmp.Or(d.Role, "*") == shape.Role {
			shape.Task = cmp.Or(d.Size, smallestOffer)
			all = append(all, waiting{Shape: shape, demand: &d, origin: fmt.Sprintf("as job %q has %d waiting", d.Job.Name, d.Count)})
		}
	}
	if len(all) > 0 {
		return all
	}
	for job, tasks := range c.Jobs() {
		for _, t := range tasks {
			larger := cmp.Or(cmp.Compare(t.Size.CPUs, shape.Task.CPUs), cmp.Compare(t.Size.Mem, shape.Task.Mem)) > 0
			if shape.Framework != nil && job.Framework == shape.Framework.ID && larger {
				shape.Task = t.Size
			}
		}
	}
	if shape.Task != (cluster.Size{}) {
		return []waiting{{Shape: shape, guessed: true, origin: "like its largest task"}}
	}
	shape.Task = smallestOffer
	return []waiting{{Shape: shape, guessed: true, origin: "the smallest offer; give the task's size for a better answer"}}
}
