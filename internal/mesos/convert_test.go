package mesos

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
)

func TestThePictureKeepsHowATaskHasEnded(t *testing.T) {
	for _, c := range []struct {
		state  mesos.TaskState
		health cluster.Health
		want   cluster.Ending
	}{
		{mesos.TASK_FINISHED, cluster.Unchecked, cluster.Finished},
		{mesos.TASK_FAILED, cluster.Unchecked, cluster.Crashed},
		{mesos.TASK_KILLED, cluster.Unhealthy, cluster.Crashed},
		{mesos.TASK_KILLED, cluster.Healthy, 0},
		{mesos.TASK_UNREACHABLE, cluster.Healthy, cluster.Lost},
	} {
		p, job := newPicture(), change.Job{Framework: "f", Name: "web"}
		p.addTask(heldTask{Task: &cluster.Task{ID: "t", Job: job, AgentID: "a", Health: c.health}})
		p.updateTask(&master.Event_TaskUpdated{
			FrameworkID: mesos.FrameworkID{Value: "f"}, State: &c.state,
			Status: mesos.TaskStatus{TaskID: mesos.TaskID{Value: "t"}, AgentID: &mesos.AgentID{Value: "a"}, State: &c.state},
		})
		if got := p.snapshot().Outcomes[job]; got.Ending != c.want {
			t.Errorf("%+v has the outcome %+v", c, got)
		}
	}
}
