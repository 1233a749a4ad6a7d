package db

import (
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"
)

// expireAtOnce bounds one transaction, so that nodes do not wait behind it.
const expireAtOnce = 5000

// used is the space that holds data. The file itself never shrinks, but reuses the rest.
func (db *DB) used(tx *bolt.Tx) int64 { return tx.Size() - int64(db.bolt.Stats().FreeAlloc) }

// expire removes what is too old, and then the oldest until the rest fits.
func (db *DB) expire(now time.Time) error {
	db.mu.Lock()
	db.latest.forget(now)
	db.mu.Unlock()
	cutoff := now.Add(-db.opts.MaxAge)
	for {
		if err := db.bolt.Update(func(tx *bolt.Tx) error { return db.expireSome(tx, cutoff) }); errors.Is(err, errNothing) {
			return db.expireProblems(cutoff)
		} else if err != nil {
			return err
		}
	}
}

// errNothing rolls back a transaction that has no need to touch the disk.
var errNothing = errors.New("nothing to do")

func (db *DB) expireSome(tx *bolt.Tx, cutoff time.Time) error {
	excess := db.used(tx) - db.opts.MaxBytes
	if excess > 0 {
		// Some slack saves doing this again at once, but every commit writes out the list of free pages.
		excess += min(db.opts.MaxBytes/20, 16<<20)
	}
	// Pages are seldom full, so a chunk frees more than its own length. Going by
	// half the excess at a time keeps that from removing too much.
	excess = (excess + 1) / 2
	var last, records uint64
	cursor := tx.Bucket(chunkBucket).Cursor()
	for range expireAtOnce {
		k, data := cursor.Seek(key(last + 1))
		if k == nil {
			break
		}
		c, err := decodeChunk(data)
		if err != nil {
			return err
		}
		if excess <= 0 && c.arrived >= cutoff.UnixNano() {
			break
		}
		last, records, excess = number(k), records+c.count, excess-int64(len(data))
		if err := errors.Join(tx.Bucket(taskBucket).Delete(taskKey(c.origin().Task, last)), cursor.Delete()); err != nil {
			return err
		}
	}
	if last == 0 {
		return errNothing
	}
	db.count(tx, func(t *Totals) { t.Expired += records })
	return tx.Bucket(metaBucket).Put(expiredKey, key(last))
}
