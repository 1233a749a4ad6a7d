// Package mesossim stands in for Apache Mesos 1.11 on machines that have none.
//
// Its master, agent and executor are separate processes that take Mesos's
// flags, speak its HTTP APIs, keep a real slave.info and run real tasks. They
// refuse, lose and destroy what Mesos does, so that code which is safe here is
// safe there. Only the link between master and agent is their own.
//
// Not modelled: isolation, fetching, fair sharing, the effect of quota and
// weights on offers, the operator event stream, ZooKeeper, and the check that a
// MOUNT disk's directory is a mount point.
package mesossim

import (
	"crypto/rand"
	"fmt"
	"log"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

const version = "1.11.0"

// exit ends the process in the words of Mesos's EXIT macro.
func exit(format string, args ...any) {
	log.Fatalf("EXIT with status 1: "+format, args...)
}

// complaint is an error in Mesos's own words, which begin with a capital.
func complaint(format string, args ...any) error { return fmt.Errorf(format, args...) }

func newUUID() []byte {
	id := make([]byte, 16)
	rand.Read(id)
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

func newID() string {
	id := newUUID()
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func timeInfo(t time.Time) *mesos.TimeInfo {
	if t.IsZero() {
		return nil
	}
	return &mesos.TimeInfo{Nanoseconds: t.UnixNano()}
}

func seconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMicro()) / 1e6
}

// Terminal reports whether a task in this state is over.
func Terminal(state mesos.TaskState) bool {
	switch state {
	case mesos.TASK_STAGING, mesos.TASK_STARTING, mesos.TASK_RUNNING, mesos.TASK_KILLING, mesos.TASK_UNREACHABLE, mesos.TASK_UNKNOWN:
		return false
	}
	return true
}

func newStatus(task mesos.TaskID, state mesos.TaskState, source mesos.TaskStatus_Source, message string) mesos.TaskStatus {
	status := mesos.TaskStatus{TaskID: task, State: &state, Source: &source, Timestamp: new(seconds(time.Now()))}
	if message != "" {
		status.Message = &message
	}
	return status
}

func newTask(info mesos.TaskInfo, framework mesos.FrameworkID) mesos.Task {
	task := mesos.Task{
		Name: info.Name, TaskID: info.TaskID, FrameworkID: framework, AgentID: info.AgentID,
		State: mesos.TASK_STAGING.Enum(), Resources: info.Resources, Labels: info.Labels, KillPolicy: info.KillPolicy,
	}
	if info.Executor != nil {
		task.ExecutorID = &info.Executor.ExecutorID
	}
	return task
}
