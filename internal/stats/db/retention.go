package db

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// removeAtOnce is about how many chunks one transaction removes, so that nodes do not wait behind it.
const removeAtOnce = 20000

// tidy brings the index up to date, and applies retention.
func (db *DB) tidy(ctx context.Context, now time.Time) error {
	db.forgetStale(now)
	cutoff := now.Add(-db.opts.MaxAge)
	db.tidying.Lock()
	err := db.index(ctx, now)
	// Removing may make the room that indexing lacked.
	err = errors.Join(err, db.remove(ctx, func(r *removal) error { return r.older(cutoff) }))
	db.tidying.Unlock()
	return errors.Join(err, db.shrink(ctx, now, db.limit), db.expireProblems(cutoff))
}

// shrink removes records until the rest fits.
func (db *DB) shrink(ctx context.Context, now time.Time, limitOf func(*bolt.Tx) int64) error {
	db.tidying.Lock()
	defer db.tidying.Unlock()
	var excess int64
	if err := db.view(func(tx *bolt.Tx) error { excess = used(tx) - limitOf(tx); return nil }); err != nil || excess <= 0 {
		return err
	}
	// What the index lacks would count for no job.
	return errors.Join(db.index(ctx, now), db.remove(ctx, func(r *removal) error {
		limit := limitOf(r.tx)
		// Some slack saves doing this again at once, but every commit writes out the list of free pages.
		excess := used(r.tx) - limit + min(limit/20, 16<<20)
		// Pages are seldom full, so a chunk frees more than its own size. Going by
		// half the excess at a time keeps that from removing too much.
		return r.fromLargest((excess + 1) / 2)
	}))
}

// A removal is one transaction of retention.
type removal struct {
	tx              *bolt.Tx
	chunks, records uint64
}

// remove repeats a step until it removes nothing.
func (db *DB) remove(ctx context.Context, step func(*removal) error) error {
	for ctx.Err() == nil {
		var r removal
		err := db.update(func(tx *bolt.Tx) error {
			r.tx = tx
			db.leave(tx, minFree/2)                // removing takes a few pages before it frees any
			tx.Bucket(chunkBucket).FillPercent = 1 // which has pages merged once they are half empty
			if err := step(&r); err != nil || r.chunks == 0 {
				return cmp.Or(err, errNothing)
			}
			db.count(tx, func(t *Totals) { t.Expired += r.records })
			return nil
		})
		if err != nil || r.chunks == 0 {
			return err
		}
	}
	return nil
}

func (r *removal) oldestBlock(j *jobEntry) (block, bool) {
	for b := range blocksAfter(r.tx, j.hash, j.removed) {
		return b, true
	}
	return block{}, false
}

// older removes the blocks that arrived before a time.
func (r *removal) older(cutoff time.Time) error {
	for c, err := range chunksAfter(r.tx, 0) {
		if err != nil || c.arrived >= cutoff.UnixNano() {
			return err
		}
		break
	}
	for _, j := range slices.Collect(allJobs(r.tx)) {
		for r.chunks < removeAtOnce {
			b, ok := r.oldestBlock(&j)
			if !ok || b.arrived >= cutoff.UnixMilli() {
				break
			}
			if err := r.block(&j, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// fromLargest keeps removing the oldest block of whichever job is then the largest.
func (r *removal) fromLargest(bytes int64) error {
	bySize := func(a, b jobEntry) int { return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(b.arrived, a.arrived)) }
	jobs := slices.SortedFunc(allJobs(r.tx), bySize)
	for bytes > 0 && len(jobs) > 0 && r.chunks < removeAtOnce {
		j := jobs[len(jobs)-1]
		jobs = jobs[:len(jobs)-1]
		b, ok := r.oldestBlock(&j)
		if !ok {
			continue
		}
		if err := r.block(&j, b); err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(jobs, j, bySize)
		jobs, bytes = slices.Insert(jobs, at, j), bytes-b.bytes()
	}
	return nil
}

func (r *removal) block(j *jobEntry, b block) error {
	log, runs := r.tx.Bucket(chunkBucket), r.tx.Bucket(runBucket)
	for from, rs := range b.all() {
		for ref := range rs.all() {
			if err := log.Delete(key(ref.last)); err != nil {
				return err
			}
			r.chunks, r.records = r.chunks+1, r.records+ref.count
		}
		k := runKey(from.origin(), j.hash)
		if newest, _ := splitRun(runs.Get(k)); newest == b.end {
			if err := runs.Delete(k); err != nil {
				return err
			}
		}
	}
	j.size, j.removed = j.size-b.bytes(), b.end
	return errors.Join(j.put(r.tx), r.tx.Bucket(blockBucket).Delete(blockKey(j.hash, b.end)))
}
