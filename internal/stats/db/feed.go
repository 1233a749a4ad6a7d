package db

import (
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/series"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// An Entry is some records of one file, or news of a task. Its records are valid only during the call that it is given to.
type Entry struct {
	Origin  stats.Origin
	Arrived time.Time
	Records wire.Records
	Run     *wire.Run
}

// EndsTask reports whether no more records of the task will follow.
func (e Entry) EndsTask() bool { return e.Run != nil && !e.Run.Ended.IsZero() }

func (c *chunk) entry() (e Entry, err error) {
	e = Entry{Origin: c.source.origin(), Arrived: time.Unix(0, c.arrived)}
	if c.kind == runNews {
		e.Run, err = decodeRun(c.content)
	} else {
		e.Records, err = c.records()
	}
	return e, err
}

// replayRecords bounds the time that a replay adds to the server's start.
const replayRecords = 2000000

// replay visits the entries up to a number whose series may still be alive.
func replay(tx *bolt.Tx, upTo uint64, visit func(Entry)) error {
	cursor, cutoff := tx.Bucket(chunkBucket).Cursor(), time.Now().Add(-series.StaleAfter).UnixNano()
	from := upTo
	cursor.Seek(key(upTo + 1))
	for k, data := cursor.Prev(); k != nil && upTo-from < replayRecords; k, data = cursor.Prev() {
		var c chunk
		if err := c.decode(number(k), data); err != nil {
			return err
		} else if c.arrived < cutoff {
			break
		}
		from = c.previous()
	}
	for c, err := range chunksAfter(tx, from) {
		if err != nil || c.last > upTo {
			return err
		}
		e, err := c.entry()
		if err != nil {
			return err
		}
		visit(e)
	}
	return nil
}

// A Feed reads the history in order, for remote write, from where it was last saved.
type Feed struct {
	db *DB
	at uint64
}

// OpenFeed first gives seen the entries of the last minutes that the feed has passed already.
func (db *DB) OpenFeed(seen func(Entry)) (*Feed, error) {
	f := &Feed{db: db}
	return f, db.view(func(tx *bolt.Tx) error {
		if f.at = number(tx.Bucket(metaBucket).Get(writtenKey)); f.at == 0 {
			f.at = start(tx)
		}
		return replay(tx, f.at, seen)
	})
}

// Next visits entries until they have had enough records, and counts those that retention removed first.
func (f *Feed) Next(enough uint64, visit func(Entry)) (missed uint64, err error) {
	err = f.db.view(func(tx *bolt.Tx) error {
		var count uint64
		for c, err := range chunksAfter(tx, f.at) {
			if err != nil || count >= enough {
				return err
			}
			e, err := c.entry()
			if err != nil {
				return err
			}
			visit(e)
			missed, count, f.at = missed+c.previous()-f.at, count+c.numbers(), c.last
		}
		end := tx.Bucket(chunkBucket).Sequence()
		missed, f.at = missed+end-f.at, end
		return nil
	})
	return missed, err
}

// Save stores how far the feed has got, with the problems that it met on the way.
func (f *Feed) Save(found []Finding) error {
	return f.db.update(func(tx *bolt.Tx) error {
		return errors.Join(f.db.putFindings(tx, found, time.Now()), tx.Bucket(metaBucket).Put(writtenKey, key(f.at)))
	})
}
