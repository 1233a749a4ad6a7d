package mesos

import (
	"context"
	"maps"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
)

const (
	// gaugeTimeout keeps the gauge of a hung isolator from holding up the others for good.
	gaugeTimeout = 6 * time.Second
	// reuseLimit is the longest that a list of tasks is reused on the word of the counters.
	reuseLimit = time.Minute
)

// counters are those of an agent's metrics that tell whether it is worth asking
// more. Unlike its lists, they do not grow with the tasks that it has run.
type counters struct {
	asked, answered time.Time
	// uptime and recovery are in seconds, and zero if the agent did not give them.
	uptime, recovery float64
	work             map[string]float64
}

// counters asks GET_METRICS, which unlike /metrics/snapshot does not share a rate
// limit with the host's monitoring.
func (a *Agent) counters(ctx context.Context) (counters, error) {
	c := counters{asked: time.Now(), work: map[string]float64{}}
	resp, err := a.call(ctx, &agent.Call{
		Type:       agent.Call_GET_METRICS,
		GetMetrics: &agent.Call_GetMetrics{Timeout: &mesos.DurationInfo{Nanoseconds: gaugeTimeout.Nanoseconds()}},
	})
	c.answered = time.Now()
	for _, m := range resp.GetGetMetrics().GetMetrics() {
		switch name := strings.TrimPrefix(m.Name, "slave/"); {
		case name == "uptime_secs":
			c.uptime = m.GetValue()
		case name == "recovery_time_secs":
			c.recovery = m.GetValue()
		case name == "valid_status_updates", strings.HasPrefix(name, "tasks_"), strings.HasPrefix(name, "executors_"):
			c.work[name] = m.GetValue()
		}
	}
	return c, err
}

// sameProcess reports whether c is of the process that gave the earlier counters.
// A later process is younger than those, and took another time to recover.
func (c counters) sameProcess(earlier counters) bool {
	return c.recovery > 0 && c.recovery == earlier.recovery && c.uptime > c.answered.Sub(earlier.asked).Seconds()
}

// sameWork reports whether tasks that were listed after the earlier counters may be reused.
func (c counters) sameWork(earlier counters) bool {
	return c.sameProcess(earlier) && maps.Equal(c.work, earlier.work) && time.Since(earlier.asked) < reuseLimit
}
