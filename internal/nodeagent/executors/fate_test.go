package executors

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/restart"
)

func TestHarmIsToldFromATasksOwnEnd(t *testing.T) {
	byExecutor := func(state mesos.TaskState, message string) *mesos.TaskStatus {
		return &mesos.TaskStatus{State: &state, Source: mesos.SOURCE_EXECUTOR.Enum(), Message: &message}
	}
	byAgent := func(state mesos.TaskState, reason mesos.TaskStatus_Reason) *mesos.TaskStatus {
		return &mesos.TaskStatus{State: &state, Source: mesos.SOURCE_AGENT.Enum(), Reason: &reason}
	}
	late, unhealthy := byExecutor(mesos.TASK_FAILED, "Command exited with status 0"), byExecutor(mesos.TASK_KILLED, "Command exited with status 0")
	late.Reason, unhealthy.Healthy = mesos.REASON_MAX_COMPLETION_TIME_REACHED.Enum(), new(false)
	for status, want := range map[*mesos.TaskStatus]restart.End{
		byExecutor(mesos.TASK_FINISHED, "Command exited with status 0"):                    restart.OwnEnd,
		byExecutor(mesos.TASK_FAILED, "Command exited with status 3"):                      restart.OwnEnd,
		byExecutor(mesos.TASK_FAILED, "Command terminated with signal Segmentation fault"): restart.OwnEnd,
		byExecutor(mesos.TASK_KILLED, "Command terminated with signal Terminated"):         restart.OwnEnd,
		byAgent(mesos.TASK_FAILED, mesos.REASON_CONTAINER_LIMITATION_MEMORY):               restart.OwnEnd,

		byExecutor(mesos.TASK_FAILED, "Command terminated with signal Terminated"): restart.Killed,
		byExecutor(mesos.TASK_FAILED, "Command exited with status 143"):            restart.Killed,
		byExecutor(mesos.TASK_FAILED, "Container exited with status 137"):          restart.Killed,
		byExecutor(mesos.TASK_FAILED, "Failed to get exit status of container"):    restart.Killed,
		byAgent(mesos.TASK_FAILED, mesos.REASON_EXECUTOR_TERMINATED):               restart.Killed,
		byAgent(mesos.TASK_GONE, mesos.REASON_EXECUTOR_REREGISTRATION_TIMEOUT):     restart.Killed,
		byAgent(mesos.TASK_LOST, mesos.REASON_AGENT_RESTARTED):                     restart.Killed,

		late:      restart.Misreported,
		unhealthy: restart.Misreported,
	} {
		if fate := fateIn(status); fate.End != want {
			t.Errorf("%v: got %+v, want end %d", status, fate, want)
		}
	}
}
