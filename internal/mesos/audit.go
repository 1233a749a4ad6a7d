package mesos

import (
	"context"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// recounts is how often in a row a new difference must show before it is believed,
	// and recountPause is the time in between for events that are on their way.
	recounts     = 4
	recountPause = 250 * time.Millisecond
)

// An audit is how the picture differs from the master's metrics. ACLs filter every
// list and event without a word, but not those.
type audit struct {
	hiddenTasks, hiddenFrameworks, hiddenReservations bool
	// missedEnd is true if the picture has more tasks than the master.
	missedEnd bool
}

// and returns the differences that both have found.
func (a audit) and(b audit) audit {
	return audit{
		a.hiddenTasks && b.hiddenTasks, a.hiddenFrameworks && b.hiddenFrameworks,
		a.hiddenReservations && b.hiddenReservations, a.missedEnd && b.missedEnd,
	}
}

// A census is what the picture holds, and how many events have led to that.
type census struct{ tasks, taskEvents, frameworkEvents int }

// gauges are the master's metrics, without "master/".
type gauges map[string]float64

// sum reports false if a gauge is missing, as one is that was slow to answer.
func (g gauges) sum(names ...string) (sum int, known bool) {
	for _, name := range names {
		value, known := g[name]
		if !known {
			return 0, false
		}
		sum += int(value)
	}
	return sum, true
}

func (m *Master) readGauges(ctx context.Context) (gauges, error) {
	resp, err := m.call(ctx, &master.Call{
		Type:       master.Call_GET_METRICS,
		GetMetrics: &master.Call_GetMetrics{Timeout: &mesos.DurationInfo{Nanoseconds: gaugeTimeout.Nanoseconds()}},
	})
	g := gauges{}
	for _, metric := range resp.GetGetMetrics().GetMetrics() {
		if name, ours := strings.CutPrefix(metric.Name, "master/"); ours {
			g[name] = metric.GetValue()
		}
	}
	return g, err
}

// readMetrics audits the read, and adds what only the metrics tell.
func (r *clusterReader) readMetrics(ctx context.Context, read *clusterRead) error {
	read.audit = audit{true, true, true, true}
	for count := 1; ; count++ {
		before := r.picture.census()
		g, err := r.master.readGauges(ctx)
		if err != nil {
			return err
		}
		read.audit = read.and(r.compare(g, read, before, r.picture.census()))
		if read.and(r.previous) == read.audit || count == recounts {
			r.previous = read.audit
			read.takeGauges(g)
			return nil
		}
		backoff.Sleep(ctx, recountPause, nil)
		r.waited += recountPause
	}
}

// compare allows for what changed while the master counted. Where it cannot tell,
// the previous verdict stands.
func (r *clusterReader) compare(g gauges, read *clusterRead, before, after census) audit {
	found := r.previous
	if tasks, known := g.sum("tasks_staging", "tasks_starting", "tasks_running", "tasks_killing"); known {
		events := after.taskEvents - before.taskEvents
		found.hiddenTasks, found.missedEnd = tasks > after.tasks+events, tasks < after.tasks-events
	}
	if frameworks, known := g.sum("frameworks_active", "frameworks_inactive"); known {
		found.hiddenFrameworks = frameworks > len(read.frameworks)+after.frameworkEvents-read.census.frameworkEvents
	}
	if agents, known := g.sum("slaves_active", "slaves_inactive"); known && agents == read.registered {
		found.hiddenReservations = slices.ContainsFunc([]string{"cpus", "mem", "disk", "gpus"}, func(name string) bool {
			return g[name+"_total"] > read.amounts[name]+slack*float64(agents)
		})
	}
	return found
}

func (read *clusterRead) takeGauges(g gauges) {
	read.elapsed = time.Since(read.elected)
	if uptime, known := g["uptime_secs"]; known {
		// This holds even if the master's clock and ours differ.
		read.elapsed = time.Duration(uptime*float64(time.Second)) - read.elected.Sub(read.started)
	}
	for name, value := range g {
		// The form is frameworks/NAME/ID/roles/ROLE/suppressed. Only the role can hold a slash.
		path, suppressed := strings.CutSuffix(name, "/suppressed")
		if words := strings.SplitN(path, "/", 5); suppressed && value > 0 && len(words) == 5 {
			if f := read.frameworks[words[2]]; f != nil {
				f.Suppressed = append(f.Suppressed, words[4])
				slices.Sort(f.Suppressed)
			}
		}
	}
}
