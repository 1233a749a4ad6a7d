package db

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A Record is one line, row or object of a stats file.
type Record struct {
	ID   string    `json:"id" doc:"A cursor: pass it as after to get the records that follow."`
	Time time.Time `json:"time" doc:"The record's own time, or else when its file was written."`
	Origin
	wire.Content
}

// A Filter selects records. A field that is empty selects all.
type Filter struct {
	Node, Subcluster string
	Framework        string // a name or an ID
	Task, TaskName   string
	File             string
	Since            time.Time
}

func matches[T string | []byte](f *Filter, parts [7]T) bool {
	is := func(want string, i int) bool { return want == "" || want == string(parts[i]) }
	return is(f.Node, 0) && is(f.Subcluster, 1) && (is(f.Framework, 2) || is(f.Framework, 3)) &&
		is(f.Task, 4) && is(f.TaskName, 5) && is(f.File, 6)
}

// A Page is a run of records in the order of their arrival.
type Page struct {
	Records []Record
	// Cursor is where the search stopped. More says that a record matches beyond it.
	Cursor string
	More   bool
	// Missed counts the records after the cursor given, matching or not, that retention had removed.
	Missed uint64
}

// Start is the cursor before the oldest record that is kept.
const Start = "0"

// ErrCursor reports a cursor that did not come from this history.
var ErrCursor = errors.New("unknown cursor")

// pageBytes bounds the memory that a page of large records takes.
const pageBytes = 4 << 20

func (db *DB) cursor(n uint64) string { return fmt.Sprintf("%08x-%d", db.history, n) }

func (db *DB) position(tx *bolt.Tx, cursor string) (uint64, error) {
	if cursor == Start || cursor == "" {
		return number(tx.Bucket(metaBucket).Get(expiredKey)), nil
	}
	_, digits, _ := strings.Cut(cursor, "-")
	n, _ := strconv.ParseUint(digits, 10, 64)
	if cursor != db.cursor(n) || n > tx.Bucket(chunkBucket).Sequence() {
		return 0, fmt.Errorf("%w %.40q: it is not from this server's history; use a record's id, or select by since", ErrCursor, cursor)
	}
	return n, nil
}

// End returns the cursor after the newest record.
func (db *DB) End() (cursor string, err error) {
	err = db.bolt.View(func(tx *bolt.Tx) error {
		cursor = db.cursor(tx.Bucket(chunkBucket).Sequence())
		return nil
	})
	return cursor, err
}

// Query returns up to limit records that match, from after a cursor.
func (db *DB) Query(ctx context.Context, f Filter, after string, limit int) (Page, error) {
	page := Page{Records: []Record{}}
	err := db.bolt.View(func(tx *bolt.Tx) error {
		at, err := db.position(tx, after)
		if err != nil {
			return err
		}
		if expired := number(tx.Bucket(metaBucket).Get(expiredKey)); at < expired {
			page.Missed = expired - at
		}
		size := 0
		for last, data := range chunksAfter(tx, f.Task, at) {
			c, err := decodeChunk(data)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			if !matches(&f, c.parts) || time.Unix(0, c.newest).Before(f.Since) {
				continue
			}
			records, err := c.records()
			if err != nil {
				return err
			}
			n, origin := last-c.count, c.origin()
			for nanos, fields := range records.All() {
				t := time.Unix(0, nanos).UTC()
				if n++; n <= at || t.Before(f.Since) {
					continue
				}
				if len(page.Records) == limit || size > pageBytes {
					page.Cursor, page.More = db.cursor(n-1), true
					return nil
				}
				page.Records = append(page.Records, Record{ID: db.cursor(n), Time: t, Origin: origin, Content: fields.Content()})
				size += len(fields)
			}
		}
		page.Cursor = db.cursor(tx.Bucket(chunkBucket).Sequence())
		return nil
	})
	return page, err
}

// chunksAfter yields the chunks that end after record number n, with the
// numbers at which they end. Given a task, it leaves out nearly all others'.
func chunksAfter(tx *bolt.Tx, task string, n uint64) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		chunks := tx.Bucket(chunkBucket)
		if task == "" {
			c := chunks.Cursor()
			for k, data := c.Seek(key(n + 1)); k != nil && yield(number(k), data); {
				k, data = c.Next()
			}
			return
		}
		from, c := taskKey(task, n+1), tx.Bucket(taskBucket).Cursor()
		for k, _ := c.Seek(from); bytes.HasPrefix(k, from[:8]) && yield(number(k), chunks.Get(k[8:])); {
			k, _ = c.Next()
		}
	}
}
