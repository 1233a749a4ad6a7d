package mesossim

import (
	"bytes"
	"cmp"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/resources"
)

const maxCompletedTasks = 1000

// A masterTask is listed until its framework acknowledges its end, but holds
// its resources only until that end.
type masterTask struct {
	mesos.Task
	holds  allocation
	killed bool
}

func (a *member) task(framework mesos.FrameworkID, id mesos.TaskID) *masterTask {
	return find(a.tasks, func(t *masterTask) bool { return t.FrameworkID == framework && t.TaskID == id })
}

func (m *master) task(f *framework, id mesos.TaskID) (*member, *masterTask) {
	for _, a := range m.members {
		if t := a.task(f.id(), id); t != nil {
			return a, t
		}
	}
	return nil, nil
}

// launch starts a task out of what was offered, and returns what is left of that.
func (m *master) launch(f *framework, a *member, role string, offered resources.List, info mesos.TaskInfo) (resources.List, error) {
	if _, duplicate := m.task(f, info.TaskID); duplicate != nil {
		return nil, daemon.Complaint("Task has duplicate ID: %s", info.TaskID.Value)
	}
	switch {
	case info.AgentID != a.id():
		return nil, daemon.Complaint("Task uses invalid agent %s while agent %s is expected", info.AgentID.Value, a.id().Value)
	case (info.Command == nil) == (info.Executor == nil):
		return nil, daemon.Complaint("Task should have at least one (but not both) of CommandInfo or ExecutorInfo present")
	case len(info.Resources) == 0:
		return nil, daemon.Complaint("Task uses no resources")
	}
	wanted := slices.Clone(info.Resources)
	newExecutor := info.Executor != nil && a.executor(f.id(), info.Executor.ExecutorID) == nil
	if newExecutor {
		wanted = append(wanted, info.Executor.Resources...)
	}
	needs, err := mesospb.Resources(wanted)
	if err != nil {
		return nil, daemon.Complaint("Task uses invalid resources: %w", err)
	}
	if !offered.Contains(needs) {
		return nil, daemon.Complaint("Total resources %s required by task and its executor is more than available %s", describe(needs...), describe(offered...))
	}
	info.Resources = mesos.Resources(toPB(fromPB(info.Resources))).Allocate(role)
	if info.Executor != nil {
		info.Executor.FrameworkID = f.info.ID
	}
	if newExecutor {
		info.Executor.Resources = mesos.Resources(toPB(fromPB(info.Executor.Resources))).Allocate(role)
		a.executors = append(a.executors, &masterExecutor{*info.Executor, allocationOf(info.Executor.Resources)})
	}
	m.addTask(a, newTask(info, f.id()))
	a.link.send(toAgent{Launch: &launch{Framework: f.info, Task: info}})
	return offered.Minus(needs), nil
}

func (m *master) addTask(a *member, task mesos.Task) {
	a.tasks = append(a.tasks, &masterTask{Task: task, holds: allocationOf(task.Resources)})
	m.announceTask(task)
}

// note keeps the latest status of each state. Subscribers hear of a status that has a new
// state or a new verdict on health, and so not of an end behind an unacknowledged status.
func (m *master) note(t *masterTask, status mesos.TaskStatus) {
	n := len(t.Statuses)
	repeated := n > 0 && t.Statuses[n-1].GetState() == status.GetState()
	if repeated {
		t.Statuses = t.Statuses[:n-1]
	}
	t.Statuses = append(t.Statuses, status)
	if !repeated || status.GetReason() == mesos.REASON_TASK_HEALTH_CHECK_STATUS_UPDATED {
		m.announceStatus(t, status)
	}
}

func (m *master) update(a *member, u *statusUpdate) {
	f := m.framework(u.Framework)
	if t := a.task(u.Framework, u.Status.TaskID); t != nil {
		t.State = &u.Latest
		if f != nil && f.stream != nil {
			t.StatusUpdateState, t.StatusUpdateUUID = u.Status.State, u.Status.UUID
		}
		m.note(t, u.Status)
		if mesospb.Terminal(u.Latest) {
			m.allocateSoon()
		}
	}
	if f != nil {
		f.forward(u.Status)
	}
}

func (m *master) acknowledge(f *framework, ack *scheduler.Call_Acknowledge) {
	a := m.member(ack.AgentID)
	if a == nil || a.link == nil {
		return
	}
	a.link.send(toAgent{Acknowledge: &taskRef{f.id(), ack.TaskID, ack.UUID}})
	if t := a.task(f.id(), ack.TaskID); t != nil && bytes.Equal(t.StatusUpdateUUID, ack.UUID) && mesospb.Terminal(t.GetStatusUpdateState()) {
		m.complete(a, t)
		// A task that goes in any other way, as with its framework, does not end a drain.
		m.checkDrained(a)
	}
}

func (m *master) kill(f *framework, id mesos.TaskID) {
	a, t := m.task(f, id)
	if t == nil {
		m.retell(f, []scheduler.Call_Reconcile_Task{{TaskID: id}})
		return
	}
	t.killed = true
	a.link.send(toAgent{Kill: &taskRef{Framework: f.id(), Task: id}})
}

// retell answers RECONCILE, for the tasks named or else for all. It says nothing of an
// unknown task while that may be on an agent which is still recovering.
func (m *master) retell(f *framework, named []scheduler.Call_Reconcile_Task) {
	if len(named) == 0 {
		for _, a := range m.members {
			for _, t := range a.tasks {
				if t.FrameworkID == f.id() {
					named = append(named, scheduler.Call_Reconcile_Task{TaskID: t.TaskID})
				}
			}
		}
	}
	for _, asked := range named {
		mayHave := func(info mesos.AgentInfo) bool { return asked.AgentID == nil || *asked.AgentID == *info.ID }
		if a, t := m.task(f, asked.TaskID); t != nil {
			status := daemon.NewStatus(t.TaskID, *cmp.Or(t.StatusUpdateState, t.State), mesos.SOURCE_MASTER, "Reconciliation: Latest task state")
			status.AgentID, status.Reason = a.Info.ID, mesos.REASON_RECONCILIATION.Enum()
			if n := len(t.Statuses); n > 0 {
				status.Healthy = t.Statuses[n-1].Healthy
			}
			f.forward(status)
		} else if !slices.ContainsFunc(m.recovered(), mayHave) {
			f.tell(asked.TaskID, asked.AgentID, mesos.TASK_LOST, mesos.REASON_RECONCILIATION, "Reconciliation: Task is unknown")
		}
	}
}

func (m *master) complete(a *member, t *masterTask) {
	a.tasks = without(a.tasks, t)
	if a.Unreachable {
		m.lost = append(m.lost, t.Task)
		return
	}
	m.completed = append(m.completed[max(0, len(m.completed)+1-maxCompletedTasks):], t.Task)
	m.allocateSoon()
}

// end is the master's own verdict on a task, which nobody acknowledges.
func (m *master) end(a *member, t *masterTask, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) {
	if !mesospb.Terminal(t.GetState()) {
		t.State = &state
	}
	if f := m.framework(t.FrameworkID); f != nil {
		m.note(t, f.tell(t.TaskID, a.Info.ID, state, reason, message))
	}
	m.complete(a, t)
}

// removeWork forgets all that a framework has on an agent.
func (m *master) removeWork(a *member, f *framework, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) {
	a.executors = slices.DeleteFunc(a.executors, func(e *masterExecutor) bool { return *e.info.FrameworkID == f.id() })
	for _, t := range a.tasks {
		if t.FrameworkID == f.id() {
			m.end(a, t, state, reason, message)
		}
	}
}

// reconcile makes the master's books agree with what a returning agent says it runs.
func (m *master) reconcile(a *member, r *registration, wasUnreachable bool) {
	for _, info := range r.Frameworks {
		if find(m.removed, func(f *framework) bool { return f.id() == *info.ID }) != nil {
			a.link.send(toAgent{RemoveFramework: info.ID})
		} else if m.framework(*info.ID) == nil {
			m.frameworks = append(m.frameworks, &framework{info: info})
			m.announceFramework(m.framework(*info.ID), true)
		}
	}
	a.executors = nil
	for _, info := range r.Executors {
		if m.framework(*info.FrameworkID) != nil {
			a.executors = append(a.executors, &masterExecutor{info, allocationOf(info.Resources)})
		}
	}
	m.lost = slices.DeleteFunc(m.lost, func(t mesos.Task) bool { return t.AgentID == a.id() })
	known := a.tasks
	for _, task := range r.Tasks {
		f := m.framework(task.FrameworkID)
		switch t := a.task(task.FrameworkID, task.TaskID); {
		case t != nil:
			known = without(known, t)
			if t.killed {
				m.kill(f, t.TaskID)
			}
		case f != nil:
			m.addTask(a, task)
			if wasUnreachable {
				f.tell(task.TaskID, a.Info.ID, task.GetState(), mesos.REASON_AGENT_REREGISTERED, "Unreachable agent re-reregistered")
			}
		}
	}
	for _, t := range known {
		m.end(a, t, mesos.TASK_LOST, mesos.REASON_RECONCILIATION, "Reconciliation: task unknown to the agent")
	}
}
