package mesossim

import (
	"bytes"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/executor"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
)

type agentTask struct {
	Task    mesos.Task
	Queued  *mesos.TaskInfo    // until its executor subscribes
	Updates []mesos.TaskStatus // not yet acknowledged; only the first is sent
}

func (c *container) task(id mesos.TaskID) *agentTask {
	return find(c.Tasks, func(t *agentTask) bool { return t.Task.TaskID == id })
}

func (a *agent) task(ref *taskRef) (*container, *agentTask) {
	for _, c := range a.containers {
		if t := c.task(ref.Task); t != nil && *c.Framework.ID == ref.Framework {
			return c, t
		}
	}
	return nil, nil
}

func (a *agent) launch(framework mesos.FrameworkInfo, info mesos.TaskInfo) {
	defer a.settle()
	c := &container{ID: mesos.ContainerID{Value: daemon.NewID()}, Framework: framework, ForCommand: info.Executor == nil}
	if c.ForCommand {
		c.Info = a.commandExecutor(framework, info)
	} else {
		c.Info = *info.Executor
	}
	if running := a.container(*framework.ID, c.Info.ExecutorID); running != nil && !c.ForCommand {
		c = running
	} else {
		a.containers = append(a.containers, c)
	}
	t := &agentTask{Task: newTask(info, *framework.ID), Queued: &info}
	c.Tasks = append(c.Tasks, t)
	refuse := func(why verdict) {
		a.judge(c, t, why)
		if c.Exited = c.PID == 0; c.Exited && !c.ForCommand {
			a.link.send(toMaster{Exited: &c.Info})
		}
	}
	// The master may have reactivated the agent long ago: it does not know.
	if a.drain != nil {
		refuse(verdict{mesos.TASK_LOST, mesos.REASON_AGENT_DRAINING, "Task was received while agent was already draining"})
		return
	}
	var err error
	if c.PID == 0 {
		err = a.start(c)
	}
	if err == nil {
		err = a.linkVolumes(c, info)
	}
	if err != nil {
		refuse(verdict{mesos.TASK_FAILED, mesos.REASON_CONTAINER_LAUNCH_FAILED, "Failed to launch container: " + err.Error()})
	} else if c.stream != nil {
		a.deliver(c, t)
	}
}

func (a *agent) deliver(c *container, t *agentTask) {
	c.stream.Send(&executor.Event{Type: executor.Event_LAUNCH, Launch: &executor.Event_Launch{Task: *t.Queued}})
	t.Queued = nil
}

// kill passes no kill policy on: the command executor would ignore a drain's max_grace_period anyway.
func (a *agent) kill(c *container, t *agentTask) {
	switch {
	case t == nil || mesospb.Terminal(t.Task.GetState()):
	case t.Queued != nil:
		killed := verdict{mesos.TASK_KILLED, mesos.REASON_TASK_KILLED_DURING_LAUNCH, "Killed before delivery to the executor"}
		a.judge(c, t, killed)
		if !c.Subscribed && !slices.ContainsFunc(c.Tasks, func(t *agentTask) bool { return t.Queued != nil }) {
			a.destroy(c, &killed)
		}
		a.settle()
	default:
		c.stream.Send(&executor.Event{Type: executor.Event_KILL, Kill: &executor.Event_Kill{TaskID: t.Task.TaskID}})
	}
}

// hear takes an update from an executor, and acknowledges it once it is checkpointed.
func (a *agent) hear(c *container, status mesos.TaskStatus) {
	repeated := func(s mesos.TaskStatus) bool { return bytes.Equal(s.UUID, status.UUID) }
	if t := c.task(status.TaskID); t != nil && !slices.ContainsFunc(t.Task.Statuses, repeated) {
		a.record(c, t, status)
	}
	c.stream.Send(&executor.Event{Type: executor.Event_ACKNOWLEDGED, Acknowledged: &executor.Event_Acknowledged{TaskID: status.TaskID, UUID: status.UUID}})
}

func (a *agent) judge(c *container, t *agentTask, v verdict) {
	status := daemon.NewStatus(t.Task.TaskID, v.state, mesos.SOURCE_AGENT, v.message)
	status.Reason, status.UUID = &v.reason, daemon.NewUUID()
	t.Queued = nil
	a.record(c, t, status)
}

func (a *agent) record(c *container, t *agentTask, status mesos.TaskStatus) {
	if mesospb.Terminal(t.Task.GetState()) {
		return
	}
	a.updates++
	status.AgentID, status.ExecutorID, status.ContainerStatus = a.info.ID, &c.Info.ExecutorID, c.status()
	if state := status.GetState(); a.drain != nil && (state == mesos.TASK_KILLING || state == mesos.TASK_KILLED) {
		status.Reason = mesos.REASON_AGENT_DRAINING.Enum()
	}
	t.Task.State, t.Task.Statuses, t.Updates = status.State, append(t.Task.Statuses, status), append(t.Updates, status)
	// Whoever hears of the update may restart the agent at once, so it is on disk first.
	a.checkpointUpdate(c, status)
	a.settle()
	if len(t.Updates) == 1 {
		a.forward(t)
	}
}

func (a *agent) forward(t *agentTask) {
	if len(t.Updates) > 0 {
		t.Task.StatusUpdateState, t.Task.StatusUpdateUUID = t.Updates[0].State, t.Updates[0].UUID
		a.link.send(toMaster{Update: &statusUpdate{Framework: t.Task.FrameworkID, Status: t.Updates[0], Latest: t.Task.GetState()}})
	}
}

func (a *agent) resendUpdates() {
	for _, c := range a.containers {
		for _, t := range c.Tasks {
			a.forward(t)
		}
	}
}

func (a *agent) acknowledge(ref *taskRef) {
	c, t := a.task(ref)
	if t == nil || len(t.Updates) == 0 || !bytes.Equal(t.Updates[0].UUID, ref.UUID) {
		return
	}
	if t.Updates = t.Updates[1:]; len(t.Updates) == 0 && mesospb.Terminal(t.Task.GetState()) {
		c.Tasks, c.completed = without(c.Tasks, t), append(c.completed, t.Task)
	}
	a.settle()
	a.forward(t)
}
