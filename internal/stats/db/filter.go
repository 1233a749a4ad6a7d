package db

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A Filter selects records. A field that is empty selects all.
type Filter struct {
	Node       string `json:"node,omitempty"`
	Subcluster string `json:"subcluster,omitempty"`
	// Framework is a name or an ID.
	Framework string `json:"framework,omitempty"`
	// Job is a job's name, or the path of a file on hosts.
	Job      string `json:"job,omitempty"`
	Task     string `json:"task,omitempty"`
	TaskName string `json:"task_name,omitempty"`
	File     string `json:"file,omitempty"`
	// Since and Until are both included.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// A period includes both of its ends.
type period struct{ from, to int64 }

var always = period{math.MinInt64, math.MaxInt64}

func (p period) overlaps(oldest, newest int64) bool { return oldest <= p.to && p.from <= newest }

func (p period) has(t int64) bool { return p.overlaps(t, t) }

// A selection is a filter at work, for one reader in one transaction.
type selection struct {
	Filter
	nanos, millis period
	inJob         map[string]bool // by source
	// tail has what matches beyond the index, whatever its times. It is nil until it has been read.
	tail []*tailSpan
}

func (f Filter) selection() *selection {
	s := &selection{Filter: f, nanos: always, inJob: map[string]bool{}}
	// Sub stops at the ends of what nanoseconds can hold, where UnixNano would wrap around.
	if !f.Since.IsZero() {
		s.nanos.from = int64(f.Since.Sub(time.Unix(0, 0)))
	}
	if !f.Until.IsZero() {
		s.nanos.to = int64(f.Until.Sub(time.Unix(0, 0)))
	}
	s.millis = period{millis(s.nanos.from), millis(s.nanos.to)}
	return s
}

func (s *selection) matches(from source) bool {
	parts := from.parts()
	is := func(want string, i int) bool { return want == "" || want == string(parts[i]) }
	ok := is(s.Node, 0) && is(s.Subcluster, 1) && (is(s.Framework, 2) || is(s.Framework, 3)) && is(s.Task, 4) && is(s.TaskName, 5) && is(s.File, 6)
	if !ok || s.Job == "" {
		return ok
	}
	ok, known := s.inJob[string(from)]
	if !known {
		ok = from.origin().Job().Name == s.Job
		s.inJob[string(from)] = ok
	}
	return ok
}

// withRecords yields the refs of the chunks that may have records in the period.
func (s *selection) withRecords(rs refs) iter.Seq[ref] {
	return func(yield func(ref) bool) {
		for r := range rs.all() {
			if r.count > 0 && s.millis.overlaps(r.oldest, r.newest) && !yield(r) {
				return
			}
		}
	}
}

// narrow reports whether the index can tell which jobs are meant.
func (s *selection) narrow() bool { return s.Task != "" || s.Job != "" }

// jobs returns those that may have records that match.
func (s *selection) jobs(tx *bolt.Tx) (jobs []jobEntry) {
	if s.Task == "" {
		for j := range allJobs(tx) {
			if s.Job == "" || s.Job == string(j.name) {
				jobs = append(jobs, j)
			}
		}
		return jobs
	}
	task, cursor := hashOf(s.Task), tx.Bucket(runBucket).Cursor()
	for k, _ := cursor.Seek(task[:]); bytes.HasPrefix(k, task[:]); k, _ = cursor.Next() {
		jobs = append(jobs, jobAt(tx, hash(k[len(task):])))
	}
	return slices.CompactFunc(jobs, func(a, b jobEntry) bool { return a.hash == b.hash })
}

// spans visits the refs of each source that matches, in the order of their arrival.
// It may leave out those that are not in the period.
func (s *selection) spans(ctx context.Context, tx *bolt.Tx, visit func(source, refs) error) error {
	for _, j := range s.jobs(tx) {
		for b := range blocksAfter(tx, j.hash, 0) {
			if !s.millis.overlaps(b.oldest, b.newest) {
				continue
			}
			if err := s.spansIn(ctx, b, visit); err != nil {
				return err
			}
		}
	}
	return s.unindexed(ctx, tx, visit)
}

func (s *selection) spansIn(ctx context.Context, b block, visit func(source, refs) error) error {
	for from, rs := range b.all() {
		if !s.matches(from) {
			continue
		}
		if err := visit(from, rs); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// unindexed visits the matching chunks that the index lacks.
func (s *selection) unindexed(ctx context.Context, tx *bolt.Tx, visit func(source, refs) error) (err error) {
	if s.tail == nil {
		if s.tail, err = s.readTail(ctx, tx); err != nil {
			return err
		}
	}
	for _, span := range s.tail {
		if err := visit(span.from, span.refs); err != nil {
			return err
		}
	}
	return ctx.Err()
}

type tailSpan struct {
	from source
	refList
}

// readTail passes over the last seconds of every job's chunks, which in a large fleet is much of a query's work.
func (s *selection) readTail(ctx context.Context, tx *bolt.Tx) ([]*tailSpan, error) {
	tail := []*tailSpan{}
	bySource := map[string]*tailSpan{} // with nil for one that does not match
	for c, err := range chunksAfter(tx, indexed(tx)) {
		if err != nil {
			return nil, err
		}
		span, known := bySource[string(c.source)]
		if !known {
			if s.matches(c.source) {
				span = &tailSpan{from: c.source}
				tail = append(tail, span)
			}
			bySource[string(c.source)] = span
		}
		if span == nil {
			continue
		}
		r, err := c.ref()
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		span.add(r)
	}
	slices.SortFunc(tail, func(a, b *tailSpan) int { return a.compare(b.refList) })
	return tail, nil
}
