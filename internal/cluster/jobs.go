package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/attrctl/attrctl/change"
)

// A JobIndex holds the tasks of each job, for the agents that it was last asked about.
// The zero value is ready for use.
type JobIndex struct {
	// mu guards the following fields, which are replaced and never changed.
	mu     sync.Mutex
	agents map[string]*Agent
	jobs   map[change.Job][]*Task
}

// of returns the jobs of these agents. Only those that have gained or lost a task are listed anew.
func (x *JobIndex) of(agents map[string]*Agent) map[change.Job][]*Task {
	x.mu.Lock()
	defer x.mu.Unlock()
	gone, changed := map[*Task]bool{}, map[change.Job][]*Task{}
	for id, before := range x.agents {
		for _, t := range before.tasksNotOn(agents[id]) {
			gone[t], changed[t.Job] = true, nil
		}
	}
	for id, a := range agents {
		for _, t := range a.tasksNotOn(x.agents[id]) {
			changed[t.Job] = append(changed[t.Job], t)
		}
	}
	jobs := make(map[change.Job][]*Task, len(x.jobs))
	maps.Copy(jobs, x.jobs)
	for job, added := range changed {
		tasks := slices.DeleteFunc(slices.Concat(jobs[job], added), func(t *Task) bool { return gone[t] })
		slices.SortFunc(tasks, func(a, b *Task) int { return cmp.Compare(a.ID, b.ID) })
		if jobs[job] = slices.Clip(tasks); len(tasks) == 0 {
			delete(jobs, job)
		}
	}
	x.agents, x.jobs = agents, jobs
	return jobs
}

// tasksNotOn returns the tasks that a has and other, which may be nil, does not have in the same form.
func (a *Agent) tasksNotOn(other *Agent) []*Task {
	switch other {
	case a:
		return nil
	case nil:
		return a.Tasks
	}
	return slices.DeleteFunc(slices.Clone(a.Tasks), func(t *Task) bool { return slices.Contains(other.Tasks, t) })
}
