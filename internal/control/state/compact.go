package state

import (
	"reflect"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
)

// The tasks of a job differ only in their ports, which few questions are about. So a
// node's ranges are put aside, and the rest is shared across the fleet. That saves about
// 100 MB at 100,000 tasks, without which 10,000 nodes do not fit in 1 GB.

// A sample is one task of a job, for the others to share with. It is kept while count are reported.
type sample struct {
	task  change.Task
	count int
}

// countSamples adds the tasks of an agent, which may be nil, or with -1 takes them away.
func (x *index) countSamples(agent *change.AgentView, by int) {
	if agent == nil {
		return
	}
	for _, t := range agent.Tasks {
		job := t.Job()
		s := x.samples[job]
		if s.count == 0 {
			s.task = t
		}
		if s.count += by; s.count == 0 {
			delete(x.samples, job)
		} else {
			x.samples[job] = s
		}
	}
}

// compact returns agent with its tasks' ranges empty, and those ranges in order.
func (x *index) compact(agent change.AgentView) (_ *change.AgentView, ranges [][]attributes.Range) {
	agent.Tasks = slices.Clone(agent.Tasks)
	for i := range agent.Tasks {
		t := &agent.Tasks[i]
		t.Resources = slices.Clone(t.Resources)
		for j := range t.Resources {
			if v := &t.Resources[j].Value; v.Kind == attributes.Ranges {
				ranges, v.Ranges = append(ranges, v.Ranges), nil
			}
		}
		like := x.samples[t.Job()].task
		if like.Framework == t.Framework && like.Name == t.Name && reflect.DeepEqual(like.Resources, t.Resources) {
			t.Framework, t.Name, t.Resources = like.Framework, like.Name, like.Resources
		}
	}
	return &agent, ranges
}

// WholeAgent returns Agent as the node reported it, with its tasks' ports, or nil.
func (n *Node) WholeAgent() *change.AgentView {
	if n.Agent == nil {
		return nil
	}
	agent, ranges := *n.Agent, n.taskRanges
	agent.Tasks = slices.Clone(agent.Tasks)
	for i := range agent.Tasks {
		t := &agent.Tasks[i]
		t.Resources = slices.Clone(t.Resources)
		for j := range t.Resources {
			if v := &t.Resources[j].Value; v.Kind == attributes.Ranges {
				v.Ranges, ranges = ranges[0], ranges[1:]
			}
		}
	}
	return &agent
}
