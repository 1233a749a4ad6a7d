package cluster

import (
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

// An Agent is one that the master lists.
type Agent struct {
	ID, Hostname string
	// IP and Port are empty for an agent that is Recovering.
	IP, Port string
	Version  string
	// Recovering is true for an agent that a new leader knows from its registry, and has yet to hear from.
	Recovering bool
	// Since is the time of its latest registration, by the master's clock.
	Since time.Time
	// A deactivated agent is never Active, whether or not it is connected.
	Active, Deactivated bool
	Drain               change.DrainState
	// Maintenance is true if its machine has a maintenance window.
	Maintenance bool

	Attributes attributes.List
	// Total has reservations and volumes applied. Used is what tasks and executors hold of it.
	Total, Used resources.List
	// Tasks are those that have not ended.
	Tasks []*Task
	// Executors are the frameworks' own.
	Executors []Executor
}

// Connected is as much as the master shows. a may be nil.
func (a *Agent) Connected() bool { return a != nil && !a.Recovering && (a.Active || a.Deactivated) }

// NoOffers says why the master offers nothing of a, which may be nil, or returns "".
func (a *Agent) NoOffers() string {
	switch {
	case a == nil:
		return "the master does not list its agent"
	case a.Recovering:
		return "its agent has not registered with the new leading master"
	case a.Drain == change.Draining:
		return "its agent is being drained"
	case a.Drain != "":
		return "its agent has been drained"
	case a.Deactivated:
		return "its agent is deactivated"
	case !a.Active:
		return "its agent is disconnected from the master"
	}
	return ""
}

// Free returns what no task or executor holds.
func (a *Agent) Free() resources.List {
	return a.Total.Minus(a.Used).Filter(resources.Resource.Movable)
}

// An Executor is a framework's own, as opposed to one that Mesos makes for a command task.
type Executor struct {
	// Framework is the framework's ID, and Role the one that its resources are allocated to, if it has any.
	Framework, Role string
	ID              string
}

// A Size is the amounts that placement goes by. Mem and Disk are in MB.
type Size struct{ CPUs, Mem, Disk, GPUs float64 }

// SizeOf adds up resources, whatever their roles.
func SizeOf(l resources.List) Size {
	return Size{CPUs: l.Scalar("cpus"), Mem: l.Scalar("mem"), Disk: l.Scalar("disk"), GPUs: l.Scalar("gpus")}
}

// Health is the verdict of the health check that Mesos runs for a task.
type Health string

// The verdicts.
const (
	// Unchecked is for a task that has no such check.
	Unchecked Health = ""
	// Pending is for a check that has yet to give a verdict.
	Pending   Health = "pending"
	Healthy   Health = "healthy"
	Unhealthy Health = "unhealthy"
)

// A TaskState is Mesos's, in lower case and without TASK_.
type TaskState string

// The states of a task that has not ended.
const (
	Staging  TaskState = "staging"
	Starting TaskState = "starting"
	Running  TaskState = "running"
	Killing  TaskState = "killing"
)

// A Task is one that has not ended.
type Task struct {
	ID, Name string
	// Job holds the ID of its framework.
	Job     change.Job
	AgentID string
	// Role is the one that its resources are allocated to.
	Role   string
	State  TaskState
	Health Health
	Size   Size
	// Volume is true if it uses a persistent volume, and so can run on no other agent.
	Volume bool
	// Started is the time of its first status, or zero.
	Started time.Time
	// Labels holds only those whose keys begin with "attrctl.".
	Labels map[string]string
}

// Phase is t's state as a node would report it.
func (t *Task) Phase() change.TaskPhase {
	if t.State == Staging || t.State == Starting {
		return change.Launching
	}
	return change.Running
}

// Serving reports whether t runs, and is healthy if Mesos checks that.
func (t *Task) Serving() bool {
	return t.State == Running && (t.Health == Healthy || t.Health == Unchecked)
}
