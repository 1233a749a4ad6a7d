package cluster

import (
	"maps"
	"time"

	"github.com/attrctl/attrctl/change"
)

const (
	// SettleTime is how long a task has to run before its failure is no longer one of a crash loop.
	SettleTime = time.Minute
	// outcomeMemory and mostOutcomes bound the log, since every batch task may have a name of its own.
	outcomeMemory = time.Hour
	mostOutcomes  = 10_000
)

// An Ending is the way in which a task has ended.
type Ending int

// The endings.
const (
	// Finished: it has done its work.
	Finished Ending = iota + 1
	// Stopped: its framework or a drain has killed it.
	Stopped
	// Crashed: it has failed, or was killed for failing its health check.
	Crashed
	// Lost: its agent has gone.
	Lost
)

// An Outcome is how the latest task of a job has ended.
type Outcome struct {
	Ending Ending
	At     time.Time
	// Why is Mesos's word on it.
	Why string
	// Checked is true if the task had a health check, as those of a service do.
	Checked bool
	// Crashes counts the tasks that have crashed soon after their start, one after another.
	Crashes int
}

// Failed reports whether nobody meant the task to end.
func (o Outcome) Failed() bool { return o.Ending == Crashed || o.Ending == Lost }

// An OutcomeLog holds the outcome of each job that has had a task end lately. Without it, a
// job whose tasks have all failed could not be told from one that never was.
// The zero value is ready for use, by one goroutine at a time.
type OutcomeLog struct {
	latest map[change.Job]Outcome
	// published is a copy of latest, or nil if that has changed since.
	published map[change.Job]Outcome
}

// Note takes the end of t.
func (l *OutcomeLog) Note(t *Task, ending Ending, at time.Time, why string) {
	before, known := l.latest[t.Job]
	o := Outcome{Ending: ending, At: at, Why: why, Checked: t.Health != Unchecked}
	room := mostOutcomes
	if !o.Failed() {
		room /= 2 // so that jobs which are well cannot crowd out those that are not
	}
	if !known && (ending == Stopped || len(l.latest) >= room) {
		return
	}
	switch {
	case ending != Crashed, !t.Started.IsZero() && at.Sub(t.Started) >= SettleTime:
	case t.Started.IsZero() || t.Started.After(before.At):
		o.Crashes = before.Crashes + 1
	default:
		o.Crashes = max(before.Crashes, 1) // it ran beside the one before
	}
	if l.latest == nil {
		l.latest = map[change.Job]Outcome{}
	}
	l.latest[t.Job], l.published = o, nil
}

// Expire forgets the outcomes that are old.
func (l *OutcomeLog) Expire(now time.Time) {
	maps.DeleteFunc(l.latest, func(_ change.Job, o Outcome) bool { return now.Sub(o.At) > outcomeMemory })
	if len(l.latest) != len(l.published) {
		l.published = nil
	}
}

// Outcomes returns a map that is never changed.
func (l *OutcomeLog) Outcomes() map[change.Job]Outcome {
	if l.published == nil {
		l.published = maps.Clone(l.latest)
	}
	return l.published
}
