package change

import (
	"slices"

	"github.com/attrctl/attrctl/resources"
)

// A TaskPhase is as much of a task's state as a change depends on.
type TaskPhase string

// The phases of a task.
const (
	// Launching covers pending, queued, staging and starting. Any restart of
	// the agent loses such a task.
	Launching TaskPhase = "launching"
	Running   TaskPhase = "running"
	// Ended tasks stay on the agent until their framework acknowledges the end.
	Ended TaskPhase = "ended"
)

// A Framework is the owner of a task or an executor.
type Framework struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Checkpoint is false if the framework's tasks die with the agent.
	Checkpoint bool `json:"checkpoint"`
}

// A Task is one task on the agent.
type Task struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Framework Framework      `json:"framework"`
	Phase     TaskPhase      `json:"phase"`
	Resources resources.List `json:"resources"`

	// Hazard, if set, is why this task could not be counted on to outlive a stop of the agent.
	Hazard string `json:"hazard,omitempty"`
	// Unheld, if set, is why its exit cannot be held while the agent is away.
	Unheld string `json:"unheld,omitempty"`

	// The rest is of use only on the task's host.
	Executor string `json:"-"`
	// Command is true if Mesos made the executor, and Docker if the Docker containerizer runs it.
	Command bool `json:"-"`
	Docker  bool `json:"-"`
}

// A TaskRef is enough to find a task's process and its checkpoint.
type TaskRef struct {
	ID          string `json:"id"`
	Executor    string `json:"executor"`
	FrameworkID string `json:"framework_id"`
	Framework   string `json:"framework"`
	// NeedsHold is true under Mesos's command executor, which exits a second after its
	// task whether or not the agent has heard. Docker's waits a minute for that.
	NeedsHold bool `json:"needs_hold,omitempty"`
}

// Ref returns the reference to t.
func (t Task) Ref() TaskRef {
	return TaskRef{ID: t.ID, Executor: t.Executor, FrameworkID: t.Framework.ID, Framework: t.Framework.Name, NeedsHold: t.Command && !t.Docker}
}

// An Executor is a framework's own executor. Those that Mesos makes for
// command tasks are left out: they are charged nothing and end with their task.
type Executor struct {
	ID        string    `json:"id"`
	Framework Framework `json:"framework"`
	Idle      bool      `json:"idle"`
	// Docker is true if the Docker containerizer runs it, which cannot be asked to kill it.
	Docker bool `json:"-"`
	// Role is the one that its resources are allocated to, if it has any.
	Role      string         `json:"role,omitempty"`
	Resources resources.List `json:"resources"`
}

// Load is what runs on an agent.
type Load struct {
	Tasks     []Task     `json:"tasks,omitempty"`
	Executors []Executor `json:"executors,omitempty"`
	// StopHazard, if set, is why no task can be counted on to outlive a stop of
	// the agent. It comes from a [StopChecker].
	StopHazard string `json:"stop_hazard,omitempty"`
	// Advice is for one change, and so is filled in by whoever plans that.
	Advice Advice `json:"-"`
}

// Live returns the tasks that have not ended.
func (l Load) Live() []Task {
	var live []Task
	for i, t := range l.Tasks {
		if t.Phase != Ended {
			live = append(slices.Grow(live, len(l.Tasks)-i), t)
		}
	}
	return live
}

// Used returns the resources that live tasks and executors hold.
func (l Load) Used() resources.List {
	const usual = 4 // cpus, mem, disk and ports
	used := make(resources.List, 0, usual*(len(l.Tasks)+len(l.Executors)))
	for _, t := range l.Live() {
		used = append(used, t.Resources...)
	}
	for _, e := range l.Executors {
		used = append(used, e.Resources...)
	}
	return used.Plus(nil)
}
