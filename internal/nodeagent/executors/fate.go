package executors

import (
	"fmt"
	"os"
	"regexp"

	"github.com/attrctl/attrctl/change"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// Fate implements restart.Executors. It reads the agent's checkpoint, because the
// API remembers only a framework's last 150 executors, and after a restart any 150.
func (l Local) Fate(agentID string, task change.TaskRef) restart.Fate {
	run := l.run(agentID, task)
	// The sentinel is written after the last update, so it is read first.
	_, notDone := os.Stat(run.Sentinel())
	data, _ := os.ReadFile(run.UpdatesFile(task.ID))
	if status, err := checkpoint.LastStatus(data); err == nil && mesospb.Terminal(status.GetState()) {
		return fateIn(status)
	}
	if notDone == nil {
		return restart.Fate{End: restart.Unrecorded}
	}
	return restart.Fate{}
}

var (
	// signalled matches the end of a process by the signals that stop services and
	// containers. Shells, JVMs and `docker run` pass those on as 128 and the number.
	signalled = regexp.MustCompile(`terminated with signal (Hangup|Interrupt|Killed|Terminated)|exited with status (129|130|137|143)$`)
	// statusLost matches each executor's words for an exit status that it never got.
	statusLost = regexp.MustCompile(`^Failed to get exit status|terminated with unknown status`)
)

// fateIn reads a task's last status.
func fateIn(status *mesos.TaskStatus) restart.Fate {
	state, reason := status.GetState(), status.GetReason()
	killed := func(how string) restart.Fate {
		return restart.Fate{End: restart.Killed, Reason: fmt.Sprintf("was reported %s, because %s", state, how)}
	}
	if status.GetSource() == mesos.SOURCE_EXECUTOR {
		// A kill that a framework asks for gives TASK_KILLED, and a limit gives a reason.
		failed := state == mesos.TASK_FAILED && status.Reason == nil
		overdue := reason == mesos.REASON_MAX_COMPLETION_TIME_REACHED || status.Healthy != nil && !*status.Healthy && state == mesos.TASK_KILLED
		switch message := status.GetMessage(); {
		case failed && signalled.MatchString(message):
			return killed("a signal ended it during the restart")
		case failed && statusLost.MatchString(message):
			return killed("its exit status was lost during the restart")
		case overdue && message == "Command exited with status 0":
			return restart.Fate{End: restart.Misreported, Reason: fmt.Sprintf("exited 0, but was reported %s for its health check or its time limit", state)}
		}
		return restart.Fate{End: restart.OwnEnd}
	}
	switch reason {
	case mesos.REASON_CONTAINER_LIMITATION, mesos.REASON_CONTAINER_LIMITATION_DISK, mesos.REASON_CONTAINER_LIMITATION_MEMORY,
		mesos.REASON_CONTAINER_PREEMPTED, mesos.REASON_FRAMEWORK_REMOVED, mesos.REASON_AGENT_DRAINING:
		return restart.Fate{End: restart.OwnEnd}
	case mesos.REASON_EXECUTOR_REREGISTRATION_TIMEOUT:
		return killed("its executor did not reconnect in time")
	case mesos.REASON_EXECUTOR_TERMINATED:
		return killed("its executor ended during the restart")
	}
	return killed("of " + reason.String())
}
