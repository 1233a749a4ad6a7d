package statsrelay

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

func TestRunIsToldBeforeItsRecordsAndAfterThem(t *testing.T) {
	for _, how := range []string{"alone", "in an executor that runs on"} {
		t.Run(how, func(t *testing.T) {
			withRig(t, "none", func(r *rig) {
				other, started := r.tasks[0], time.Now()
				if other.ID = "no stats"; how == "alone" {
					other.Dir = "other"
				}
				r.tasks = append(r.tasks, other)
				r.tasks[0].Started = started
				r.tasks[0].Labels = map[string]string{"stats.path": "s.csv", "team": "data", "api_token": "x", "db": "pg://me:x@db/a"}
				r.write("s.csv", "n\n1\n")
				r.run(while)
				r.stop()
				r.add("s.csv", "2\n")
				outcome := Outcome{Time: time.Now(), State: "TASK_FAILED", Reason: "REASON_CONTAINER_LIMITATION_MEMORY", Message: "too much"}
				r.tasks[0].Ended, r.tasks[0].Outcome, r.tasks[1].Ended = true, outcome, how == "alone"
				r.run(time.Minute)
				r.stop()
				r.run(time.Minute)

				first := wire.Run{Labels: map[string]string{"team": "data"}, Started: started}
				last := first
				last.Ended, last.State, last.Reason, last.Message = outcome.Time, outcome.State, outcome.Reason, outcome.Message
				if diff := cmp.Diff([]receivedRun{{first, "t1", 0}, {last, "t1", 2}}, r.runs, cmp.AllowUnexported(receivedRun{})); diff != "" {
					t.Error(diff)
				}
				r.wantProblems()
			})
		})
	}
}

func TestRecordsCarryTheAttributesUnderWhichTheyWereWritten(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		stays := r.tasks[0]
		ends, unseen := stays, stays
		ends.ID, ends.Dir, unseen.ID, unseen.Dir = "ends", "ends", "unseen", "unseen"
		r.pool, r.tasks, r.serverDown = "etl", []Task{stays, ends}, true
		r.write("s.jsonl", lines(1, 1))
		r.run(while)
		r.stop()

		r.write("ends/s.jsonl", lines(2, 2))
		r.write("unseen/s.jsonl", lines(3, 3))
		ends.Ended, unseen.Ended, unseen.Outcome.Time = true, true, time.Now()
		r.pool, r.tasks, r.agentStarted = "web", []Task{stays, ends, unseen}, time.Now().Add(time.Second)
		r.run(while)
		r.add("s.jsonl", lines(4, 4))
		r.set(func() { r.serverDown = false })
		r.run(while)
		pools := make([]string, 4)
		for _, record := range r.records {
			pools[int(record.Values["n"])-1] = record.pool
		}
		if !slices.Equal(pools, []string{"etl", "etl", "etl", "web"}) {
			t.Errorf("got %q", pools)
		}
	})
}

func TestPathThatMatchedNothingIsAProblemOnceTheTaskEnds(t *testing.T) {
	for _, glob := range []string{"out/*.csv", "data/s.csv"} {
		t.Run(glob, func(t *testing.T) {
			withRig(t, "none", func(r *rig) {
				r.tasks[0].Labels, r.tasks[0].Volumes = map[string]string{"stats.path": glob}, map[string]string{"data": r.TempDir()}
				r.write("s.csv", "n\n1\n")
				r.run(time.Minute)
				r.wantProblems()
				r.set(func() { r.tasks[0].Ended = true })
				r.run(time.Minute)
				r.stop()
				r.run(time.Minute)
				r.wantProblems(glob + " missing x1: the task ended, and its label stats.path matched no file")
			})
		})
	}
}

func TestFileWithNoNumberIsAProblem(t *testing.T) {
	withRig(t, "*", func(r *rig) {
		r.write("text.jsonl", `{"rows":"many"}`+"\n")
		r.write("late.jsonl", `{"status":"starting"}`+"\n")
		r.write("header.csv", "a,b\n")
		r.run(5 * time.Second)
		r.add("late.jsonl", lines(1, 1))
		r.run(while)
		r.wantProblems("text.jsonl missing x1: the file has given no number")
		r.set(func() { r.tasks[0].Ended = true })
		r.run(time.Minute)
		r.wantProblems("text.jsonl missing x1", "header.csv missing x1")
	})
}
