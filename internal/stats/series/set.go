// Package series works out which values of a file's records are the same figure
// over time. Scrapes, remote write, charts and runs all go by it.
//
// Records with the same labels are a row, and each of a row's values is a series.
// Free text is no part of a row, and a row ends when one of its texts changes.
package series

import (
	"fmt"
	"iter"
	"time"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// StaleAfter is how long a series lasts without a new value.
const StaleAfter = 10 * time.Minute

// A Series is one value of one row.
type Series struct {
	// Field is the value's name as the job wrote it.
	Field string
	// Name and Labels are as Prometheus sees them. Labels are sorted and shared, and must not be changed.
	Name   string
	Labels []Label
	// ID is a hash of Name and Labels, which holds within this process.
	ID    uint64
	Value float64 // the latest
	Row   *Row

	seen time.Time
	cost int
}

// A Set holds the series that are alive. Its zero value is empty. It is not safe for concurrent use.
type Set struct {
	// OnRecord, OnSample and OnEnd are called, where set, for each record, for each of its
	// values, and for each row that ends. by is the row that replaces it, if one does.
	OnRecord func(r *Row, nanos int64, fields wire.Fields)
	OnSample func(s *Series, nanos int64)
	OnEnd    func(r, by *Row, nanos int64)
	// Key names a label that tells rows apart, whatever its texts look like.
	Key string
	// Over counts the values that were past a limit.
	Over uint64

	writers map[stats.Writer]*writer
	budget  budget
	record  record // reused
}

// A writer is a task, or a file on a host.
type writer struct {
	job          *job
	files        map[string]*file
	series, cost int
	// until, if set, is when all of its series go.
	until time.Time
}

// Add takes in the next records of a file, and says what Prometheus cannot show of them.
func (set *Set) Add(o stats.Origin, records wire.Records, now time.Time) []wire.Problem {
	if len(records) == 0 {
		return nil
	}
	f := set.file(o)
	f.seen, f.writer.until = now, time.Time{}
	f.learn(records)
	var over uint64
	first := true
	for nanos, fields := range records.All() {
		if first {
			f.begin(o, nanos)
			first = false
		}
		over += f.add(nanos, fields)
	}
	f.settle()
	if set.Over += over; over > 0 {
		f.report(over, "values are in the history but not in Prometheus: a task may have %d series, each with %d labels of %d KiB in all, "+
			"and once all series come to %d MiB the largest job gives way", maxWriterSeries, maxLabels, maxLabelBytes>>10, maxCost>>20)
	}
	problems := f.problems
	f.problems = nil
	return problems
}

func (f *file) report(count uint64, format string, args ...any) {
	f.problems = append(f.problems, wire.Problem{Reason: wire.Series, Count: count, Message: fmt.Sprintf(format, args...)})
}

func (set *Set) file(o stats.Origin) *file {
	if set.writers == nil {
		set.writers = map[stats.Writer]*writer{}
	}
	w := set.writers[o.Writer()]
	if w == nil {
		w = &writer{files: map[string]*file{}}
		set.writers[o.Writer()] = w
		set.budget.join(o.Job(), w)
	}
	if w.files[o.File] == nil {
		w.files[o.File] = &file{set: set, writer: w, origin: o, labels: map[string]*label{}, rows: map[string]*Row{}, ids: map[uint64]bool{}}
	}
	return w.files[o.File]
}

// End ends every series of a task.
func (set *Set) End(task stats.Writer, nanos int64) {
	if w := set.writers[task]; w != nil {
		for _, f := range w.files {
			for _, r := range f.rows {
				f.end(r, nil, nanos)
			}
		}
	}
}

// ForgetAt has a task's series last only until a time.
func (set *Set) ForgetAt(task stats.Writer, t time.Time) {
	if w := set.writers[task]; w != nil {
		w.until = t
	}
}

// Forget drops the series that are stale. It does not call OnEnd, since another server may be getting their values.
func (set *Set) Forget(now time.Time) {
	for id, w := range set.writers {
		cutoff := now.Add(-StaleAfter)
		if !w.until.IsZero() && now.After(w.until) {
			cutoff = now
		}
		for name, f := range w.files {
			if f.forget(cutoff); f.seen.Before(cutoff) {
				delete(w.files, name)
			}
		}
		if len(w.files) == 0 {
			delete(set.writers, id)
			set.budget.leave(w)
		}
	}
}

// All yields the series that are alive, in no order.
func (set *Set) All() iter.Seq[*Series] {
	return func(yield func(*Series) bool) {
		for _, w := range set.writers {
			for r := range w.rows() {
				for s := range r.Series() {
					if !yield(s) {
						return
					}
				}
			}
		}
	}
}

func (w *writer) rows() iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		for _, f := range w.files {
			for _, r := range f.rows {
				if !yield(r) {
					return
				}
			}
		}
	}
}
