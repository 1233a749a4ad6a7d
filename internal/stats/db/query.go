package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A Record is one line, row or object of a stats file.
type Record struct {
	ID   string    `json:"id,omitempty" doc:"A cursor: pass it as after to get the records that follow. Not with last."`
	Time time.Time `json:"time" doc:"The record's own time, or else when its file was written."`
	stats.Origin
	JobName string `json:"job,omitempty" doc:"The job that the task is part of, or the path of a file on the host."`
	wire.Content
	Run    *wire.Run `json:"run,omitempty" doc:"With last: the task's labels, and how it ended."`
	Status Status    `json:"status,omitempty" enum:"running,ended,unknown" doc:"With last. A task is unknown if the master does not show it and its node has not reported its end."`
}

func newRecord(id string, nanos int64, o stats.Origin, job string, fields wire.Fields) Record {
	return Record{ID: id, Time: time.Unix(0, nanos).UTC(), Origin: o, JobName: job, Content: fields.Content()}
}

// A Query asks for up to Limit records, from after a cursor.
type Query struct {
	Filter Filter `json:"filter"`
	After  string `json:"after"`
	Limit  int    `json:"limit"`
	// Skip has the batches that other histories answer for.
	Skip []Marks `json:"skip,omitempty"`
}

// A Page is a run of records in the order of their arrival.
type Page struct {
	Records []Record `json:"records"`
	// Arrived has when each record did, in Unix nanoseconds.
	Arrived []int64 `json:"arrived"`
	// Cursor is where the search stopped. More says that a record matches beyond it.
	Cursor string `json:"cursor"`
	More   bool   `json:"more"`
	// Missed counts the records between the two cursors, matching or not, that
	// retention had removed. It is zero from Start, and if none can have matched.
	Missed uint64 `json:"missed"`
}

// Start is the cursor before the oldest record that is kept.
const Start = "0"

// ErrCursor reports a cursor that did not come from this history.
var ErrCursor = errors.New("unknown cursor")

// pageBytes bounds the memory that a page of large records takes.
const pageBytes = 4 << 20

func (db *DB) cursor(n uint64) string { return fmt.Sprintf("%08x-%d", db.history, n) }

// HistoryOf returns what all cursors of one history start with.
func HistoryOf(cursor string) string {
	history, _, _ := strings.Cut(cursor, "-")
	return history
}

// UnknownCursor returns the error for a cursor that is from no history in reach.
func UnknownCursor(cursor string) error {
	return fmt.Errorf("%w %.40q: it is not from this server's history; use a record's id, or select by since", ErrCursor, cursor)
}

// start is the number before the oldest record that is kept.
func start(tx *bolt.Tx) uint64 {
	for c, err := range chunksAfter(tx, 0) {
		if err != nil {
			return 0 // whoever reads on meets it too
		}
		return c.previous()
	}
	return tx.Bucket(chunkBucket).Sequence()
}

func (db *DB) end(tx *bolt.Tx) string { return db.cursor(tx.Bucket(chunkBucket).Sequence()) }

// End returns the cursor after the newest record.
func (db *DB) End() (cursor string, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		cursor = db.end(tx)
		return nil
	})
	return cursor, err
}

// Query returns the next records that match.
func (db *DB) Query(ctx context.Context, q Query) (Page, error) {
	page, s := Page{Records: []Record{}}, q.Filter.selection()
	err := db.view(func(tx *bolt.Tx) error {
		at, resumes := start(tx), q.After != Start && q.After != ""
		if resumes {
			_, digits, _ := strings.Cut(q.After, "-")
			if at, _ = strconv.ParseUint(digits, 10, 64); q.After != db.cursor(at) || at > tx.Bucket(chunkBucket).Sequence() {
				return UnknownCursor(q.After)
			}
		}
		stopped, err := db.fill(ctx, tx, &page, q, s, at)
		if page.Cursor = db.cursor(stopped); err == nil && resumes && s.overtaken(tx, at) {
			page.Missed, err = removedBetween(tx, at, stopped)
		}
		return err
	})
	return page, err
}

// fill returns the number after which the next page starts.
func (db *DB) fill(ctx context.Context, tx *bolt.Tx, page *Page, q Query, s *selection, at uint64) (uint64, error) {
	size := 0
	for c, err := range s.chunksAfter(tx, at) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
		if c.count == 0 || !s.nanos.overlaps(c.oldest, c.newest) || !s.matches(c.source) || slices.ContainsFunc(q.Skip, c.in) {
			continue
		}
		records, err := c.records()
		if err != nil {
			return 0, err
		}
		n, origin := c.previous(), c.source.origin()
		job := origin.Job().Name
		for nanos, fields := range records.All() {
			if n++; n <= at || !s.nanos.has(nanos) {
				continue
			}
			if len(page.Records) >= q.Limit || size > pageBytes {
				page.More = true
				return n - 1, nil
			}
			page.Records = append(page.Records, newRecord(db.cursor(n), nanos, origin, job, fields))
			page.Arrived, size = append(page.Arrived, c.arrived), size+len(fields)
		}
	}
	return tx.Bucket(chunkBucket).Sequence(), nil
}

// chunksAfter yields the chunks that end after number n, less those that the index rules out.
func (s *selection) chunksAfter(tx *bolt.Tx, n uint64) iter.Seq2[*chunk, error] {
	if !s.narrow() || n >= indexed(tx) {
		return chunksAfter(tx, n)
	}
	return func(yield func(*chunk, error) bool) {
		for jobs := s.jobs(tx); n < indexed(tx); {
			var found []uint64
			found, n = s.lookUp(tx, jobs, n)
			for _, last := range found {
				if c, err := chunkAt(tx, last); !yield(&c, err) {
					return
				}
			}
		}
		chunksAfter(tx, n)(yield)
	}
}

// lookUpAtOnce is about how many chunks of each job are looked up at a time.
const lookUpAtOnce = 1000

// lookUp returns the chunks that match after number n, in order, and how far that list is whole.
func (s *selection) lookUp(tx *bolt.Tx, jobs []jobEntry, n uint64) (found []uint64, upTo uint64) {
	upTo = indexed(tx)
	for _, j := range jobs {
		enough := len(found) + lookUpAtOnce
		for b := range blocksAfter(tx, j.hash, n) {
			if b.end > upTo {
				break
			}
			if found = s.appendChunks(found, b, n); len(found) >= enough {
				upTo = b.end
			}
		}
	}
	found = slices.DeleteFunc(found, func(last uint64) bool { return last > upTo })
	slices.Sort(found)
	return found, upTo
}

func (s *selection) appendChunks(found []uint64, b block, after uint64) []uint64 {
	if !s.millis.overlaps(b.oldest, b.newest) {
		return found
	}
	for from, rs := range b.all() {
		if !s.matches(from) {
			continue
		}
		for r := range rs.all() {
			if r.last > after {
				found = append(found, r.last)
			}
		}
	}
	return found
}

// overtaken reports whether retention may have removed records after number n that match.
func (s *selection) overtaken(tx *bolt.Tx, n uint64) bool {
	if n >= indexed(tx) || !s.narrow() {
		return n < indexed(tx)
	}
	jobs := s.jobs(tx)
	return len(jobs) == 0 || slices.ContainsFunc(jobs, func(j jobEntry) bool { return j.removed > n })
}

func removedBetween(tx *bolt.Tx, after, upTo uint64) (removed uint64, _ error) {
	for c, err := range chunksAfter(tx, after) {
		if err != nil || c.previous() >= upTo {
			return removed + upTo - min(after, upTo), err
		}
		removed, after = removed+max(c.previous(), after)-after, c.last
	}
	return removed + upTo - min(after, upTo), nil
}
