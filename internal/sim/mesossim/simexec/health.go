package simexec

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// checkHealth runs a task's health check while the task runs. Like Mesos it reports
// each failure, but a success only if it is the first or follows a failure. Failures
// before the first success do not count within the grace period.
func (e *runner) checkHealth(info mesos.TaskInfo, task *running) {
	check, began := info.HealthCheck, time.Now()
	environment := daemon.Process(cmp.Or(info.Command, &mesos.CommandInfo{}), os.Environ()).Env
	var failures uint32
	passed := false
	for pause := check.GetDelaySeconds(); ; pause = check.GetIntervalSeconds() {
		time.Sleep(duration(pause))
		healthy := probe(check, environment)
		news := !passed || failures > 0
		switch {
		case healthy:
			passed, failures = true, 0
		case !passed && time.Since(began) <= duration(check.GetGracePeriodSeconds()):
			news = false
		default:
			news = true
			failures++
		}
		if !e.reportHealth(info.TaskID, task, news, failures, check.GetConsecutiveFailures()) {
			return
		}
	}
}

// reportHealth kills a task that has reached the limit of failures. It reports whether the checks go on.
func (e *runner) reportHealth(id mesos.TaskID, task *running, news bool, failures, limit uint32) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.tasks[id] != task || task.killed {
		return false
	}
	if news {
		status := daemon.NewStatus(id, mesos.TASK_RUNNING, mesos.SOURCE_EXECUTOR, "")
		status.Reason, status.Healthy = mesos.REASON_TASK_HEALTH_CHECK_STATUS_UPDATED.Enum(), new(failures == 0)
		e.send(status)
	}
	if failures > 0 && failures >= limit {
		e.kill(task)
	}
	return true
}

// probe makes one check. Those over the network go to the task's own host.
func probe(check *mesos.HealthCheck, environment []string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(duration(check.GetTimeoutSeconds()), time.Hour))
	defer cancel()
	switch {
	case check.HTTP != nil:
		url := fmt.Sprintf("%s://127.0.0.1:%d%s", cmp.Or(check.HTTP.GetScheme(), "http"), check.HTTP.Port, check.HTTP.GetPath())
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return false
		}
		request.Close = true
		response, err := new(http.Transport).RoundTrip(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest
	case check.TCP != nil:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", check.TCP.Port))
		return err == nil && conn.Close() == nil
	case check.Command != nil:
		cmd := daemon.Process(check.Command, environment)
		if cmd.Start() != nil {
			return false
		}
		defer context.AfterFunc(ctx, func() { proc.KillFamily(cmd.Process.Pid) })()
		return cmd.Wait() == nil
	}
	return false
}
