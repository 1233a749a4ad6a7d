package mesos

import (
	"cmp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/change"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
)

// loadOf reads an agent's GET_STATE. The result is sorted, since the agent's
// order varies.
func loadOf(state *agent.Response_GetState) (change.Load, error) {
	names := map[string]mesos.FrameworkInfo{}
	for _, f := range state.GetGetFrameworks().GetFrameworks() {
		names[f.FrameworkInfo.GetID().GetValue()] = f.FrameworkInfo
	}
	// A framework that ACLs hide counts as one that does not checkpoint.
	framework := func(id string) change.Framework {
		info := names[id]
		return change.Framework{ID: id, Name: clip(cmp.Or(info.Name, id)), Checkpoint: info.GetCheckpoint()}
	}

	// The agent goes on listing a torn-down framework's tasks as they last were.
	tornDown := map[string]bool{}
	for _, f := range state.GetGetFrameworks().GetCompletedFrameworks() {
		id := f.FrameworkInfo.GetID().GetValue()
		_, back := names[id]
		tornDown[id] = !back
	}

	docker := map[[2]string]bool{}
	for _, e := range state.GetGetExecutors().GetExecutors() {
		info := e.ExecutorInfo
		// A container's type is DOCKER if it is not given, and so is that of no container.
		docker[[2]string{info.GetFrameworkID().GetValue(), info.ExecutorID.Value}] = info.Container != nil && info.Container.GetType() == mesos.ContainerInfo_DOCKER
	}

	var load change.Load
	busy := map[[2]string]bool{}
	tasks := state.GetGetTasks()
	for _, t := range slices.Concat(tasks.GetPendingTasks(), tasks.GetQueuedTasks(), tasks.GetLaunchedTasks(), tasks.GetTerminatedTasks()) {
		if tornDown[t.FrameworkID.Value] {
			continue
		}
		held, err := mesospb.Resources(t.Resources)
		if err != nil {
			return load, err
		}
		// A command task names no executor, and the one that Mesos makes for it has its ID.
		owner, executor := t.FrameworkID.Value, cmp.Or(t.GetExecutorID().GetValue(), t.TaskID.Value)
		task := change.Task{
			ID: t.TaskID.Value, Name: clip(t.Name), Framework: framework(owner), Phase: phaseOf(t.GetState()), Resources: held,
			Executor: executor, Command: t.ExecutorID == nil, Docker: docker[[2]string{owner, executor}],
		}
		load.Tasks = append(load.Tasks, task)
		if task.Phase != change.Ended {
			busy[[2]string{owner, executor}] = true
		}
	}
	for _, e := range state.GetGetExecutors().GetExecutors() {
		info := e.ExecutorInfo
		if strings.HasPrefix(info.GetName(), "Command Executor ") {
			continue
		}
		held, err := mesospb.Resources(info.Resources)
		if err != nil {
			return load, err
		}
		id, owner := info.ExecutorID.Value, info.GetFrameworkID().GetValue()
		key := [2]string{owner, id}
		executor := change.Executor{ID: id, Framework: framework(owner), Idle: !busy[key], Docker: docker[key], Resources: held}
		if len(info.Resources) > 0 {
			executor.Role = info.Resources[0].GetAllocationInfo().GetRole()
		}
		load.Executors = append(load.Executors, executor)
	}
	slices.SortFunc(load.Tasks, func(a, b change.Task) int {
		return cmp.Or(cmp.Compare(a.Framework.ID, b.Framework.ID), cmp.Compare(a.ID, b.ID))
	})
	slices.SortFunc(load.Executors, func(a, b change.Executor) int {
		return cmp.Or(cmp.Compare(a.Framework.ID, b.Framework.ID), cmp.Compare(a.ID, b.ID))
	})
	return load, nil
}

// clip bounds a name. Mesos does not, and names go into every report and plan.
func clip(name string) string {
	const most = 256
	if len(name) <= most {
		return name
	}
	return strings.ToValidUTF8(name[:most], "") + "..."
}

func phaseOf(s mesos.TaskState) change.TaskPhase {
	switch {
	case s == mesos.TASK_RUNNING || s == mesos.TASK_KILLING:
		return change.Running
	case mesospb.Terminal(s):
		return change.Ended
	}
	return change.Launching
}
