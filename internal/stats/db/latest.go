package db

import (
	"maps"
	"time"

	"github.com/attrctl/attrctl/internal/stats/series"
)

// afterEnd is how long a task's series outlast it: long enough for a scrape to see its last values.
const afterEnd = 2 * time.Minute

// A Sample is the latest value of a series. Its labels must not be changed.
type Sample struct {
	Name   string
	Labels []series.Label
	Value  float64
}

func (db *DB) keepLatest(e Entry) []Finding {
	db.latestMu.Lock()
	defer db.latestMu.Unlock()
	problems := db.latest.Add(e.Origin, e.Records, e.Arrived)
	if e.EndsTask() {
		db.latest.ForgetAt(e.Origin.Writer(), e.Arrived.Add(afterEnd))
	}
	return Findings(e.Origin, problems...)
}

func (db *DB) forgetStale(now time.Time) {
	db.latestMu.Lock()
	defer db.latestMu.Unlock()
	db.latest.Forget(now)
}

// Latest returns the last value to arrive for each series that is alive.
func (db *DB) Latest() (samples []Sample) {
	db.forgetStale(time.Now())
	db.latestMu.Lock()
	defer db.latestMu.Unlock()
	for s := range db.latest.All() {
		samples = append(samples, Sample{s.Name, s.Labels, s.Value})
	}
	return samples
}

// Totals returns the counts since the DB was opened.
func (db *DB) Totals() Totals {
	db.mu.Lock()
	defer db.mu.Unlock()
	totals := db.totals
	totals.Problems = maps.Clone(totals.Problems)
	return totals
}
