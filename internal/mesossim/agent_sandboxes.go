package mesossim

import (
	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// The part of the agent's /state that says where each task's sandbox is.
type (
	frameworkSummary struct {
		ID        string            `json:"id"`
		Name      string            `json:"name"`
		Executors []executorSummary `json:"executors"`
		Completed []executorSummary `json:"completed_executors"`
	}
	executorSummary struct {
		ID        string        `json:"id"`
		Container string        `json:"container"`
		Directory string        `json:"directory"`
		Tasks     []taskSummary `json:"tasks"`
		Completed []taskSummary `json:"completed_tasks"`
	}
	taskSummary struct {
		ID     string        `json:"id"`
		Name   string        `json:"name"`
		State  string        `json:"state"`
		Labels []mesos.Label `json:"labels,omitempty"`
	}
)

// summarizeFrameworks lists as completed the frameworks that have no executor left.
func (a *agent) summarizeFrameworks() (active, completed []*frameworkSummary) {
	byID := map[mesos.FrameworkID]*frameworkSummary{}
	framework := func(c *container, list *[]*frameworkSummary) *frameworkSummary {
		if byID[*c.Framework.ID] == nil {
			byID[*c.Framework.ID] = &frameworkSummary{ID: c.Framework.ID.Value, Name: c.Framework.Name}
			*list = append(*list, byID[*c.Framework.ID])
		}
		return byID[*c.Framework.ID]
	}
	for _, c := range a.containers {
		f := framework(c, &active)
		f.Executors = append(f.Executors, a.summarizeExecutor(c))
	}
	for _, c := range a.finished {
		f := framework(c, &completed)
		f.Completed = append(f.Completed, a.summarizeExecutor(c))
	}
	return active, completed
}

func (a *agent) summarizeExecutor(c *container) executorSummary {
	e := executorSummary{ID: c.Info.ExecutorID.Value, Container: c.ID.Value, Directory: a.sandbox(c)}
	add := func(t mesos.Task) {
		summary := taskSummary{t.TaskID.Value, t.Name, t.GetState().String(), t.GetLabels().GetLabels()}
		if Terminal(t.GetState()) {
			e.Completed = append(e.Completed, summary)
		} else {
			e.Tasks = append(e.Tasks, summary)
		}
	}
	for _, t := range c.completed {
		add(t)
	}
	for _, t := range c.Tasks {
		if t.Queued == nil {
			add(t.Task)
		}
	}
	return e
}
