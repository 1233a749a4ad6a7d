package restart

import (
	"context"
	"errors"
	"time"

	"github.com/attrctl/attrctl/change"
)

// A Service starts and stops the Mesos agent. Every call is safe to repeat.
type Service interface {
	// Start returns once the process is launched.
	Start(ctx context.Context) error
	// Stop returns once the process has gone. It must leave executors running.
	Stop(ctx context.Context) error
	// CheckStop returns the reason and the fix if a stop is known to put executors at
	// risk, and every task is then affected. An error means that not even an empty
	// agent may be stopped.
	CheckStop(ctx context.Context, agentFlags map[string]string) (hazard string, err error)
	Describe(ctx context.Context) (Description, error)
	// Exited says how the process of the latest Start ended, and returns what it
	// has logged since the given time. The status is "" if no end is known.
	Exited(ctx context.Context, since time.Time) (status, log string)
	// Dependents names the services that run now, and that a Stop would stop too.
	Dependents(ctx context.Context) ([]string, error)
	StartDependents(ctx context.Context, names []string) error
}

// A Description is how a service runs the agent.
type Description struct {
	// Definition differs whenever the way to start or stop the agent does. It may hold secrets.
	Definition string
	// SignalsChildren, if set, is why a stop also signals the children that the
	// agent keeps with it, and how to prevent that.
	SignalsChildren string
}

// Executors are the agent's executors, as the host shows them. None of this needs
// the agent to be up.
type Executors interface {
	// Inspect returns the agent's tasks, with Hazard and Unheld filled in.
	Inspect(ctx context.Context, agent change.AgentView) []change.Task
	// Hold keeps the exits of the tasks that need it from their executors, until
	// Release or until limit has passed since the latest Hold. It outlasts the
	// caller's process. It returns the tasks that have exited already, and why it
	// could not hold others.
	Hold(agentID string, tasks []change.TaskRef, limit time.Duration) (ending []change.TaskRef, unheld map[change.TaskRef]error)
	// Release succeeds if nothing is held.
	Release(ctx context.Context) error
	Fate(agentID string, task change.TaskRef) Fate
	// Decommission signals a process inside the task's own executor to finish its work
	// and exit. After an error, nothing has been signalled.
	Decommission(agentID string, task change.TaskRef, signal string) error
}

// A Fate is what the agent has checkpointed of a task's end.
type Fate struct {
	End End
	// Reason says how a task was Killed or Misreported.
	Reason string
}

// An End is the way in which a task ended.
type End int

// The ways.
const (
	NotEnded End = iota
	// OwnEnd is an exit, a kill that its framework asked for, or a resource limit.
	OwnEnd
	Killed
	// Misreported is an exit that was taken for a failure while it was held.
	Misreported
	// Unrecorded is an end with no last status. Mesos leaves that when a framework is
	// torn down, and also when the agent shuts down and takes its tasks along.
	Unrecorded
)

// Health is what the agent's port shows of its process.
type Health int

// The states of the agent's process.
const (
	Down Health = iota
	// Recovering also covers an agent that is too busy to say. Stopping an agent
	// in recovery kills its command tasks.
	Recovering
	Up
	// Silent is a process that has its port open and answers on no route at all.
	Silent
)

// An Agent is the HTTP API of the Mesos agent on this host.
type Agent interface {
	Health(ctx context.Context) Health
	Observe(ctx context.Context) (change.AgentView, error)
	// ObserveRecent is a cheaper Observe for a status, and never for a change. It may
	// repeat parts of a recent view, which the caller must not alter.
	ObserveRecent(ctx context.Context) (change.AgentView, error)
	// Kill sends SIGTERM to an executor's container, or SIGKILL with force.
	Kill(ctx context.Context, e change.Executor, force bool) error
}

// A Gate sees each plan before the agent is touched. Nil allows the change and
// an error that wraps ErrVetoed refuses it. Any other error means "not now":
// the gate is asked again until the deadline.
type Gate interface {
	Review(ctx context.Context, c change.Change) error
}

// ErrVetoed marks a gate's final refusal.
var ErrVetoed = errors.New("refused")

// A Link joins a running change to whoever asked for it.
type Link struct {
	Master change.Master
	// Cordon has attrctl keep the agent out of service until it is reactivated. Its errors are as Master's.
	Cordon func(ctx context.Context, agentID string) error
	// Control returns the latest word of whoever asked. It must not block.
	Control func() change.Control
	// Report is told of each step. It must not block.
	Report func(change.Progress)
}
