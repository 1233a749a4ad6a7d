package executors

import (
	"fmt"
	"os"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/mesospb"
	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// Fate implements restart.Executors. It reads the agent's checkpoint, because the
// API remembers only a framework's last 150 executors, and after a restart any 150.
func (l Local) Fate(agentID string, task restart.TaskRef) restart.Fate {
	run := l.run(agentID, task)
	// The sentinel is written after the last update, so it is read first.
	_, notDone := os.Stat(run.Sentinel())
	data, _ := os.ReadFile(run.UpdatesFile(task.ID))
	if status, err := checkpoint.LastStatus(data); err == nil && mesospb.Terminal(status.GetState()) {
		return restart.Fate{Ended: true, Harm: harmIn(status)}
	}
	// The agent records no end for the tasks of a framework that is torn down.
	return restart.Fate{Ended: notDone == nil}
}

// harmIn says how a task's last status shows that it did not end by itself, or returns "".
func harmIn(status *mesos.TaskStatus) string {
	state, reason := status.GetState(), status.GetReason()
	if status.GetSource() == mesos.SOURCE_EXECUTOR {
		// A kill that a framework asks for gives TASK_KILLED, and a fault another signal.
		_, signal, _ := strings.Cut(status.GetMessage(), " terminated with signal ")
		if state == mesos.TASK_FAILED && status.Reason == nil && (signal == "Terminated" || signal == "Killed") {
			return "was killed by a signal during the restart"
		}
		return ""
	}
	switch reason {
	case mesos.REASON_CONTAINER_LIMITATION, mesos.REASON_CONTAINER_LIMITATION_DISK, mesos.REASON_CONTAINER_LIMITATION_MEMORY,
		mesos.REASON_CONTAINER_PREEMPTED, mesos.REASON_FRAMEWORK_REMOVED, mesos.REASON_AGENT_DRAINING:
		return ""
	case mesos.REASON_EXECUTOR_REREGISTRATION_TIMEOUT:
		return fmt.Sprintf("was reported %s, because its executor did not reconnect in time", state)
	case mesos.REASON_EXECUTOR_TERMINATED:
		return fmt.Sprintf("was reported %s, because its executor ended during the restart", state)
	}
	return fmt.Sprintf("was reported %s by the agent (%s)", state, reason)
}
