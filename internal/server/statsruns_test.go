package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

func TestRunningTasksComeFirstAndALostOneIsNotCalledRunning(t *testing.T) {
	t.Parallel()
	at := func(seconds time.Duration) time.Time { return statstest.Epoch.Add(seconds * time.Second) }
	last := func(task, file string, run *wire.Run) db.Record {
		return db.Record{Origin: stats.Origin{FrameworkID: "f1", Task: task, File: file}, Time: at(5), Run: run}
	}
	records := []db.Record{
		last("early", "a", &wire.Run{Ended: at(1)}), last("late", "", &wire.Run{Ended: at(9)}), last("lost", "a", &wire.Run{}),
		last("10", "a", &wire.Run{}), last("10", "b", &wire.Run{}), last("2", "a", nil),
	}
	task := func(framework, id string) *cluster.Task {
		return &cluster.Task{ID: id, Job: change.Job{Framework: framework}}
	}
	agents := map[string]*cluster.Agent{
		"S1": {Tasks: []*cluster.Task{task("f1", "2"), task("f2", "lost")}},
		"S2": {Tasks: []*cluster.Task{task("f1", "10")}},
	}
	for want, partial := range map[string]string{
		"2 running 1, 10 running 2, late ended 0, lost unknown 1, early ended 1": "",
		"10 running 2, lost running 1, late ended 0, 2 unknown 1, early ended 1": "an agent has yet to re-register",
	} {
		live := liveTasksOf(&cluster.Snapshot{Read: time.Now(), Expires: time.Now().Add(time.Hour), Agents: agents, Partial: partial})
		var got []string
		for _, r := range runsOf(records, live) {
			got = append(got, fmt.Sprintf("%s %s %d", r.Task, r.Status, len(r.Rows)))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
