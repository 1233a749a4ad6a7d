// Package mesossim stands in for Apache Mesos 1.11 on machines that have none.
//
// Its master, agent and executor are separate processes that take Mesos's
// flags, speak its HTTP APIs, keep a real slave.info and run real tasks. They
// refuse, lose and destroy what Mesos does, so that code which is safe here is
// safe there. Only the link between master and agent is their own.
//
// Not modelled: isolation, fetching, fair sharing, the effect of quota and
// weights on offers, ZooKeeper, and the check that a
// MOUNT disk's directory is a mount point.
package mesossim

import (
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

const version = "1.11.0"

func timeInfo(t time.Time) *mesos.TimeInfo {
	if t.IsZero() {
		return nil
	}
	return &mesos.TimeInfo{Nanoseconds: t.UnixNano()}
}

func newTask(info mesos.TaskInfo, framework mesos.FrameworkID) mesos.Task {
	task := mesos.Task{
		Name: info.Name, TaskID: info.TaskID, FrameworkID: framework, AgentID: info.AgentID,
		State: mesos.TASK_STAGING.Enum(), Resources: info.Resources, Labels: info.Labels, KillPolicy: info.KillPolicy,
		HealthCheck: info.HealthCheck, Discovery: info.Discovery,
	}
	if info.Executor != nil {
		task.ExecutorID = &info.Executor.ExecutorID
	}
	return task
}
