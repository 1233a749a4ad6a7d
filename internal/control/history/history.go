// Package history remembers each sub-cluster's size and demand for a week. It is in
// memory only, so it begins afresh when the server restarts or another replica leads.
package history

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
)

// Period is how often samples are to be recorded.
const Period = 5 * time.Second

// A window is a length of time that can be asked for, and the steps that it is kept in.
type window struct {
	name         string
	length, step time.Duration
}

// windows come to 582 samples for each sub-cluster.
var windows = [...]window{
	{"15m", 15 * time.Minute, 2 * Period},
	{"3h", 3 * time.Hour, time.Minute},
	{"24h", 24 * time.Hour, 10 * time.Minute},
	{"7d", 7 * 24 * time.Hour, time.Hour},
}

func (w window) steps() int64 { return int64(w.length / w.step) }

func (w window) stepAt(t time.Time) int64 { return t.UnixMilli() / w.step.Milliseconds() }

// A slot holds the sample of one step, until a step that is a whole window later takes it over.
type slot struct {
	step   int64
	sample api.Sample
}

// A series is one sub-cluster's slots, for each window.
type series [len(windows)][]slot

// A Recorder holds the history. The zero value is ready for use.
type Recorder struct {
	// mu guards the following fields.
	mu     sync.Mutex
	since  time.Time
	series map[string]*series
}

// Record notes a sample of every sub-cluster, and forgets those that have gone.
func (r *Recorder) Record(now time.Time, samples map[string]api.Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.series == nil {
		r.since, r.series = now, map[string]*series{}
	}
	maps.DeleteFunc(r.series, func(name string, _ *series) bool {
		_, exists := samples[name]
		return !exists
	})
	for name, sample := range samples {
		if r.series[name] == nil {
			r.series[name] = newSeries()
		}
		for i, w := range windows {
			step := w.stepAt(now)
			r.series[name][i][step%w.steps()].add(step, sample)
		}
	}
}

func newSeries() *series {
	var slots series
	for i, w := range windows {
		slots[i] = make([]slot, w.steps())
	}
	return &slots
}

// add keeps the highest of each figure, so that a short burst still shows in a long step.
func (s *slot) add(step int64, next api.Sample) {
	if s.step != step {
		*s = slot{step: step}
	}
	higher := func(a, b api.Supply) api.Supply {
		return api.Supply{Capacity: max(a.Capacity, b.Capacity), Used: max(a.Used, b.Used), Waiting: max(a.Waiting, b.Waiting)}
	}
	s.sample = api.Sample{
		Wanted: max(s.sample.Wanted, next.Wanted), Ready: max(s.sample.Ready, next.Ready),
		CPUs: higher(s.sample.CPUs, next.CPUs), Mem: higher(s.sample.Mem, next.Mem),
	}
}

// Read returns the window of a name that ends now. Of a sub-cluster that it does not know, every step is empty.
func (r *Recorder) Read(now time.Time, subcluster, windowName string) (api.History, error) {
	i := slices.IndexFunc(windows[:], func(w window) bool { return w.name == windowName })
	if i < 0 {
		return api.History{}, fault.Invalid.Errorf("window is %.40q; want 15m, 3h, 24h or 7d", windowName)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	w := windows[i]
	first := w.stepAt(now) - w.steps() + 1
	out := api.History{Since: r.since, Start: first * w.step.Milliseconds(), Step: w.step.Milliseconds(), Samples: make([]*api.Sample, w.steps())}
	if slots := r.series[subcluster]; slots != nil {
		for _, s := range slots[i] {
			if at := s.step - first; at >= 0 && at < w.steps() {
				out.Samples[at] = &s.sample
			}
		}
	}
	return out, nil
}
