package executors

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

func TestHarmIsToldFromATasksOwnEnd(t *testing.T) {
	byExecutor := func(state mesos.TaskState, message string) *mesos.TaskStatus {
		return &mesos.TaskStatus{State: &state, Source: mesos.SOURCE_EXECUTOR.Enum(), Message: &message}
	}
	byAgent := func(state mesos.TaskState, reason mesos.TaskStatus_Reason) *mesos.TaskStatus {
		return &mesos.TaskStatus{State: &state, Source: mesos.SOURCE_AGENT.Enum(), Reason: &reason}
	}
	for status, harmed := range map[*mesos.TaskStatus]bool{
		byExecutor(mesos.TASK_FINISHED, "Command exited with status 0"):                    false,
		byExecutor(mesos.TASK_FAILED, "Command exited with status 3"):                      false,
		byExecutor(mesos.TASK_FAILED, "Command terminated with signal Segmentation fault"): false,
		byExecutor(mesos.TASK_KILLED, "Command terminated with signal Terminated"):         false,
		byExecutor(mesos.TASK_FAILED, "Command terminated with signal Terminated"):         true,
		byAgent(mesos.TASK_FAILED, mesos.REASON_CONTAINER_LIMITATION_MEMORY):               false,
		byAgent(mesos.TASK_FAILED, mesos.REASON_EXECUTOR_TERMINATED):                       true,
		byAgent(mesos.TASK_GONE, mesos.REASON_EXECUTOR_REREGISTRATION_TIMEOUT):             true,
		byAgent(mesos.TASK_LOST, mesos.REASON_AGENT_RESTARTED):                             true,
	} {
		if harm := harmIn(status); (harm != "") != harmed {
			t.Errorf("%v: the harm is %q", status, harm)
		}
	}
}
