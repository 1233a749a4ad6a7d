package restart

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// State is what an agent is, or should be.
type State struct {
	// AgentID is empty in a desired state that asks for a new one.
	AgentID    string          `json:"agent_id"`
	Attributes attributes.List `json:"attributes"`
	// Resources are those that the agent's flags give or that it detects.
	Resources resources.List `json:"resources"`
	// Total is Resources with dynamic reservations and volumes applied.
	Total       resources.List `json:"total"`
	DefaultRole string         `json:"default_role"`
	Deactivated bool           `json:"deactivated,omitempty"`
	// Vacant, in a desired state, asks for a node with no tasks.
	Vacant bool `json:"vacant,omitempty"`
	// Flags are the agent's other flags. They may hold secrets, so they are
	// never encoded.
	Flags map[string]string `json:"-"`
}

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

// key leaves out all but what identifies the task.
func (t TaskRef) key() TaskRef { return TaskRef{ID: t.ID, FrameworkID: t.FrameworkID} }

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

// AgentView is what a running agent says of itself.
type AgentView struct {
	State
	Load
	Hostname string `json:"hostname"`
	Version  string `json:"version"`
	// Started tells one run of the agent's process from the next.
	Started time.Time `json:"started"`
	// Draining is true while the agent would kill any new task. That can
	// outlast the master's DRAINED.
	Draining bool `json:"draining,omitempty"`
	// KillingExecutors is true while the agent is ending an executor. Until that has
	// gone, its tasks are listed as running.
	KillingExecutors bool `json:"-"`
}

// A DrainState is the master's word on a drain. It is empty when there is none.
type DrainState string

// The states of a drain.
const (
	Draining DrainState = "DRAINING"
	Drained  DrainState = "DRAINED"
)

// MasterView is what the leading master says of one agent.
type MasterView struct {
	// Registered is false for an agent that is unknown, unreachable, or not yet
	// back after a failover. The other fields are then zero.
	Registered bool `json:"registered"`
	// Since is the time of the latest registration, by the master's clock.
	Since       time.Time  `json:"since"`
	Active      bool       `json:"active"`
	Deactivated bool       `json:"deactivated"`
	Drain       DrainState `json:"drain,omitempty"`
	// Admitted is when the leader first listed the agent, or did so again after losing it.
	Admitted time.Time `json:"admitted,omitzero"`
	// Elected is when the leader was. It is filled in only on request.
	Elected time.Time `json:"elected,omitzero"`
	// Cordoned is true if an operator wants the agent to stay deactivated.
	Cordoned bool `json:"cordoned,omitempty"`
	// Maintenance is true if the agent's machine has a maintenance window. It
	// is filled in only on request.
	Maintenance bool `json:"maintenance,omitempty"`
	// Frameworks are the cluster's. They too are filled in only on request.
	Frameworks []Framework     `json:"frameworks,omitempty"`
	Attributes attributes.List `json:"attributes"`
	Total      resources.List  `json:"total"`
	Used       resources.List  `json:"used"`
}

// connected is as much as the master shows: a deactivated agent is never active.
func (m MasterView) connected() bool { return m.Registered && (m.Active || m.Deactivated) }

// Agrees reports whether the master's books show the resources that the agent
// itself has in total. A reservation is durable only once they do.
func (m MasterView) Agrees(total resources.List) bool {
	// Only the master counts revocable resources.
	movable := resources.Resource.Movable
	return m.Registered && m.Total.Filter(movable).Equal(total.Filter(movable))
}
