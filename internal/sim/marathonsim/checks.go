package marathonsim

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

const checkTimeout = 20 * time.Second

// A verdict is the state of one check on one task.
type verdict struct {
	known, passed bool
	failures      uint32 // in a row
	// due is when a check that Marathon runs may next begin.
	due time.Time
}

func (v *verdict) failing() bool { return !v.due.IsZero() && !v.passed }

func (v *verdict) record(passed bool) {
	v.known, v.passed = true, passed
	if v.failures++; passed {
		v.failures = 0
	}
}

// checkLocked begins those of Marathon's own checks that are due. Readiness is checked only during a deployment.
func (m *Marathon) checkLocked(s *service, i *instance) {
	t := i.task
	if t.state != mesos.TASK_RUNNING {
		return
	}
	if len(i.HealthChecks) > 0 && i.HealthChecks[0].Protocol == "HTTP" {
		c := i.HealthChecks[0]
		m.probeLocked(&t.health, "http://"+t.address()+c.Path, c.IntervalSeconds, func(passed bool) {
			if passed || t.health.known || time.Since(t.started) > seconds(c.GracePeriodSeconds) {
				t.health.record(passed)
			}
			if c.MaxConsecutiveFailures > 0 && t.health.failures >= c.MaxConsecutiveFailures {
				t.doomed = true
			}
		})
	}
	d := m.deploymentLocked(s)
	if d == nil || !slices.Contains(d.started, i) {
		t.readiness = verdict{}
	} else if len(i.ReadinessChecks) > 0 && !t.readiness.passed {
		c := i.ReadinessChecks[0]
		m.probeLocked(&t.readiness, "http://"+t.address()+c.Path, c.IntervalSeconds, t.readiness.record)
	}
}

// probeLocked begins a GET if one is due. It calls done under the lock.
func (m *Marathon) probeLocked(v *verdict, url string, intervalSeconds float64, done func(passed bool)) {
	if time.Now().Before(v.due) {
		return
	}
	v.due = time.Now().Add(checkTimeout)
	go func() {
		err := m.get(url)
		m.locked(func() {
			v.due = time.Now().Add(seconds(intervalSeconds))
			done(err == nil)
		})
	}()
}

// get asks a task for a page, on a connection of its own.
func (m *Marathon) get(url string) error {
	ctx, cancel := context.WithTimeout(m.life, checkTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := m.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// mesosCheck returns the health check that Mesos is to run for a task, if any.
func mesosCheck(app App, port uint64) *mesos.HealthCheck {
	if len(app.HealthChecks) == 0 || app.HealthChecks[0].Protocol == "HTTP" {
		return nil
	}
	c := app.HealthChecks[0]
	check := &mesos.HealthCheck{
		DelaySeconds: new(0.0), IntervalSeconds: &c.IntervalSeconds, TimeoutSeconds: new(checkTimeout.Seconds()),
		GracePeriodSeconds: &c.GracePeriodSeconds, ConsecutiveFailures: &c.MaxConsecutiveFailures,
	}
	if c.MaxConsecutiveFailures == 0 {
		check.ConsecutiveFailures = new(uint32(1<<31 - 1))
	}
	if c.Protocol == "COMMAND" {
		check.Type, check.Command = mesos.HealthCheck_COMMAND, command(c.Command.Value, port)
	} else {
		check.Type, check.HTTP = mesos.HealthCheck_HTTP, &mesos.HealthCheck_HTTPCheckInfo{Port: uint32(port), Path: &c.Path}
	}
	return check
}
