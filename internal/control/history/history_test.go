package history

import (
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
)

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

func wanting(nodes int) map[string]api.Sample {
	return map[string]api.Sample{"spark": {Wanted: nodes, CPUs: api.Supply{Waiting: float64(4 * nodes)}}}
}

// wanted returns how many nodes spark wanted in each step that has a sample, by the step's time after noon.
func wanted(t *testing.T, r *Recorder, now time.Time, window string) map[time.Duration]int {
	t.Helper()
	h, err := r.Read(now, "spark", window)
	if err != nil {
		t.Fatal(err)
	}
	steps := map[time.Duration]int{}
	for i, s := range h.Samples {
		if s == nil {
			continue
		}
		steps[time.UnixMilli(h.Start+int64(i)*h.Step).Sub(noon)] = s.Wanted
		if s.CPUs.Waiting != float64(4*s.Wanted) {
			t.Errorf("step %d has %+v", i, s)
		}
	}
	return steps
}

func TestAShortBurstShowsInEveryWindow(t *testing.T) {
	var r Recorder
	for i, nodes := range []int{1, 9, 2} {
		r.Record(noon.Add(time.Duration(i)*20*time.Second), wanting(nodes))
	}
	now := noon.Add(time.Minute)
	if got := wanted(t, &r, now, "15m"); len(got) != 3 || got[0] != 1 || got[20*time.Second] != 9 || got[40*time.Second] != 2 {
		t.Errorf("15m: %v", got)
	}
	for _, window := range []string{"3h", "24h", "7d"} {
		if got := wanted(t, &r, now, window); len(got) != 1 || got[0] != 9 {
			t.Errorf("%s: %v", window, got)
		}
	}
}

func TestOldStepsGiveWayToNewOnes(t *testing.T) {
	const week = 7 * 24 * time.Hour
	var r Recorder
	r.Record(noon, wanting(9))
	r.Record(noon.Add(time.Hour), wanting(5))
	if got := wanted(t, &r, noon.Add(week), "7d"); len(got) != 1 || got[time.Hour] != 5 {
		t.Errorf("after a week: %v", got)
	}
	r.Record(noon.Add(week), wanting(2))
	if got := wanted(t, &r, noon.Add(week), "7d"); len(got) != 2 || got[week] != 2 {
		t.Errorf("in the first step's slot: %v", got)
	}
	if got := wanted(t, &r, noon.Add(time.Hour), "7d"); len(got) != 1 {
		t.Errorf("with the clock set back: %v", got)
	}
}

func TestADeletedSubclusterIsForgotten(t *testing.T) {
	var r Recorder
	r.Record(noon, wanting(3))
	r.Record(noon.Add(Period), nil)
	if got := wanted(t, &r, noon.Add(Period), "7d"); len(got) != 0 {
		t.Errorf("got %v", got)
	}
}

func TestAnUnknownWindowIsRefused(t *testing.T) {
	if _, err := new(Recorder).Read(noon, "spark", "2h"); fault.KindOf(err) != fault.Invalid {
		t.Errorf("got %v", err)
	}
}
