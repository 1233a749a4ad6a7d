package cluster

import (
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
)

func TestOnlyEarlyCrashesInARowAreCounted(t *testing.T) {
	var log OutcomeLog
	job, zero := change.Job{Framework: "f", Name: "web"}, time.Now()
	for _, step := range []struct {
		from, to time.Duration
		ending   Ending
		crashes  int
	}{
		{0, 2, Crashed, 1}, {1, 3, Crashed, 1}, {4, 5, Crashed, 2}, {6, 7, Crashed, 3}, {8, 9, Finished, 0},
		{10, 11, Crashed, 1}, {12, 100, Crashed, 0}, {101, 102, Crashed, 1}, {103, 104, Stopped, 0}, {105, 106, Lost, 0},
	} {
		before := log.Outcomes()
		was := before[job]
		log.Note(&Task{Job: job, Started: zero.Add(step.from * time.Second)}, step.ending, zero.Add(step.to*time.Second), "")
		if got := log.Outcomes()[job]; got.Crashes != step.crashes || got.Ending != step.ending || before[job] != was {
			t.Errorf("after %+v the outcome is %+v, and the one published before is %+v", step, got, before[job])
		}
	}
	if log.Expire(zero.Add(2 * outcomeMemory)); len(log.Outcomes()) != 0 {
		t.Errorf("the log still has %+v", log.Outcomes())
	}
}
