package minicluster

import (
	"math"
	"os"
	"path/filepath"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// HealthOptions describe a check that Mesos runs five times a second. It never kills
// the task, and gives no verdict until the task has first passed.
type HealthOptions struct {
	// After is the time from the task's start until its first check.
	After time.Duration
	// Path makes it an HTTP check of the task's port. Otherwise it is a command,
	// which passes unless Task.SetHealthy has said otherwise.
	Path string
}

func (o *HealthOptions) check(t *Task) *mesos.HealthCheck {
	check := &mesos.HealthCheck{
		DelaySeconds: new(o.After.Seconds()), IntervalSeconds: new(0.2), TimeoutSeconds: new(20.0),
		GracePeriodSeconds: new(time.Hour.Seconds()), ConsecutiveFailures: new(uint32(math.MaxInt32)),
	}
	if o.Path != "" {
		check.Type, check.HTTP = mesos.HealthCheck_HTTP, &mesos.HealthCheck_HTTPCheckInfo{Port: uint32(t.Port), Path: &o.Path}
	} else {
		check.Type, check.Command = mesos.HealthCheck_COMMAND, &mesos.CommandInfo{Value: new("test ! -e " + shellWords(t.sickFile()))}
	}
	return check
}

func (t *Task) sickFile() string {
	return t.framework.cluster.path("unhealthy-" + filepath.Base(t.pidFile))
}

// SetHealthy decides what the task's command check finds from now on.
func (t *Task) SetHealthy(healthy bool) error {
	if healthy {
		return os.RemoveAll(t.sickFile())
	}
	return os.WriteFile(t.sickFile(), nil, 0o600)
}

// Healthy reports whether the framework was last told that the task runs and passes its check.
func (t *Task) Healthy() bool {
	statuses := t.Statuses()
	return len(statuses) > 0 && statuses[len(statuses)-1].GetHealthy() && t.State() == mesos.TASK_RUNNING
}
