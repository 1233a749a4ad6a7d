package minicluster

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

// A Task is one that a framework has sent to the master.
type Task struct {
	ID, Name string
	// Agent is the name of the one that it was sent to.
	Agent, AgentID string
	// Port is zero unless it asked for one.
	Port int

	framework  *Framework
	executorID string
	pidFile    string
	statuses   []mesos.TaskStatus
}

func (f *Framework) record(status mesos.TaskStatus) {
	for _, t := range slices.Backward(f.tasks) {
		if t.ID != status.TaskID.Value {
			continue
		}
		if len(status.UUID) == 0 || !slices.ContainsFunc(t.statuses, func(s mesos.TaskStatus) bool { return bytes.Equal(s.UUID, status.UUID) }) {
			t.statuses = append(t.statuses, status)
		}
		return
	}
}

// Tasks lists all that the framework has launched, oldest first.
func (f *Framework) Tasks() []*Task {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.tasks)
}

// Statuses is every update that the framework has had for the task, each once, oldest first.
func (t *Task) Statuses() []mesos.TaskStatus {
	t.framework.mu.Lock()
	defer t.framework.mu.Unlock()
	return slices.Clone(t.statuses)
}

// State is that of the last update, or TASK_STAGING before the first.
func (t *Task) State() mesos.TaskState {
	if statuses := t.Statuses(); len(statuses) > 0 {
		return statuses[len(statuses)-1].GetState()
	}
	return mesos.TASK_STAGING
}

// Ended reports whether the framework has been told that the task is over.
func (t *Task) Ended() bool { return mesospb.Terminal(t.State()) }

// Wait waits until the task has been in the state. It fails at once if the task ends without that.
func (t *Task) Wait(ctx context.Context, state mesos.TaskState) error {
	return poll(ctx, func() error {
		var last mesos.TaskStatus
		for _, last = range slices.Insert(t.Statuses(), 0, mesos.TaskStatus{State: mesos.TASK_STAGING.Enum()}) {
			if last.GetState() == state {
				return nil
			}
		}
		err := fmt.Errorf("task %s is %s, not %s (%q)", t.ID, last.GetState(), state, last.GetMessage())
		if mesospb.Terminal(last.GetState()) {
			return final{err}
		}
		return err
	})
}

// Kill asks for the task to be killed, and does not wait.
func (t *Task) Kill(ctx context.Context) error {
	return t.framework.await(ctx, func() error {
		return t.framework.send(ctx, &scheduler.Call{Type: scheduler.Call_KILL, Kill: &scheduler.Call_Kill{
			TaskID: mesos.TaskID{Value: t.ID}, AgentID: &mesos.AgentID{Value: t.AgentID},
		}})
	})
}

// PID is that of the task's shell, or 0 until that has started. It stays after the task ends.
func (t *Task) PID() int { return readPID(t.pidFile) }

// Alive reports whether the task's process runs, whatever Mesos says of it.
func (t *Task) Alive() bool { return proc.Alive(t.PID()) }

// Sandbox is the directory of the latest run of the task's executor.
func (t *Task) Sandbox() string {
	return t.framework.cluster.path("agents", t.Agent, "work", "slaves", t.AgentID, "frameworks", t.framework.ID(), "executors", t.executorID, "runs", "latest")
}
