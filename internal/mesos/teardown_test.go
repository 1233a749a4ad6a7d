package mesos

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
)

func TestOnlyTasksOfATornDownFrameworkAreLeftOut(t *testing.T) {
	type frameworks = []agent.Response_GetFrameworks_Framework
	info := func(id string) mesos.FrameworkInfo { return mesos.FrameworkInfo{ID: &mesos.FrameworkID{Value: id}} }
	state := &agent.Response_GetState{
		GetFrameworks: &agent.Response_GetFrameworks{
			Frameworks:          frameworks{{FrameworkInfo: info("back")}},
			CompletedFrameworks: frameworks{{FrameworkInfo: info("back")}, {FrameworkInfo: info("gone")}},
		},
		GetTasks: &agent.Response_GetTasks{},
	}
	for _, id := range []string{"back", "gone", "hidden"} {
		task := mesos.Task{TaskID: mesos.TaskID{Value: id}, FrameworkID: mesos.FrameworkID{Value: id}, State: mesos.TASK_RUNNING.Enum()}
		state.GetTasks.LaunchedTasks = append(state.GetTasks.LaunchedTasks, task)
	}
	load, err := loadOf(state)
	if err != nil || len(load.Tasks) != 2 || load.Tasks[0].ID != "back" || load.Tasks[1].ID != "hidden" {
		t.Errorf("got %+v, %v", load.Tasks, err)
	}
}
