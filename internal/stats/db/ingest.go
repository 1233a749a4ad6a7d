package db

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A Sender is the node that a request came from.
type Sender struct {
	Node string
	// Key is the attribute that names a sub-cluster. Subcluster is the node's
	// present one, for records that do not say what the attributes were.
	Key, Subcluster string
}

func (s Sender) origin(c wire.Chunk) stats.Origin {
	subcluster, known := c.Attributes.Get(s.Key)
	if !known {
		subcluster = s.Subcluster
	}
	from := c.Source
	return stats.Origin{
		Node: s.Node, Subcluster: subcluster,
		Framework: from.Framework, FrameworkID: from.FrameworkID, Task: from.Task, TaskName: from.TaskName, File: from.File,
	}
}

// A request is one node's batches, ready to be stored.
type request struct {
	node    string
	batches []batch
	size    int64
	// oversize is set before done gets its error.
	oversize bool
	done     chan error
}

type batch struct {
	epoch, seq uint64
	chunks     []incoming
	fresh      bool
}

type incoming struct {
	Entry
	problems []wire.Problem
	stored   *chunk // nil if there are only problems
}

const (
	// commitEvery spaces out commits while requests queue, which leaves the disk some time for the store's.
	commitEvery = 25 * time.Millisecond
	// maxInFlight bounds the bytes, as they were sent, of the requests that are being stored.
	maxInFlight = 4 << 20
)

// Ingest stores the batches of a node's request that it has not stored before,
// and returns once they are on disk. The error wraps wire.ErrDamaged or
// wire.ErrNewer if the request is at fault.
func (db *DB) Ingest(ctx context.Context, from Sender, data []byte) error {
	// A server that is behind keeps its commits short, and spends nothing on a request whose node has given up.
	size := int64(min(len(data), maxInFlight))
	if err := db.inFlight.Acquire(ctx, size); err != nil {
		return err
	}
	defer db.inFlight.Release(size)
	r, err := db.decode(from, data)
	if err != nil {
		return err
	}
	db.mu.Lock()
	db.queue = append(db.queue, r)
	db.mu.Unlock()
	select {
	case err = <-r.done:
	case db.writing <- struct{}{}:
		db.commitQueue()
		err = <-r.done
	}
	// If either fails, Run meets the same error and logs it.
	if errors.Is(err, ErrNoRoom) {
		_ = db.shrink(ctx, time.Now(), db.halfLimit)
	} else if r.oversize {
		_ = db.shrink(ctx, time.Now(), db.limit)
	}
	return err
}

func (db *DB) decode(from Sender, data []byte) (*request, error) {
	db.decoding <- struct{}{}
	defer func() { <-db.decoding }()
	batches, err := wire.ParseRequest(data)
	if err != nil {
		return nil, err
	}
	r := &request{node: from.Node, done: make(chan error, 1)}
	for _, b := range batches {
		chunks := make([]incoming, len(b.Chunks))
		for i, c := range b.Chunks {
			chunks[i] = incoming{Entry: Entry{Origin: from.origin(c), Records: c.Records, Run: c.Run}, problems: c.Problems}
			if len(c.Records) == 0 && c.Run == nil {
				continue
			}
			stored, err := newChunk(chunks[i].Origin, b, c)
			if err != nil {
				return nil, err
			}
			chunks[i].stored = &stored
			r.size += int64(len(stored.source) + len(stored.content))
		}
		r.batches = append(r.batches, batch{epoch: b.Epoch, seq: b.Seq, chunks: chunks})
	}
	return r, nil
}

// commitQueue stores all requests that wait, with one sync, and gives up the place in db.writing.
func (db *DB) commitQueue() {
	defer func() { <-db.writing }()
	time.Sleep(time.Until(db.committed.Add(commitEvery)))
	db.mu.Lock()
	queue := db.queue
	db.queue = nil
	db.mu.Unlock()
	if len(queue) == 0 {
		return
	}
	now := time.Now()
	if len(queue) > 1 {
		db.committed = now
	}
	oversize := false
	err := db.update(func(tx *bolt.Tx) error {
		size := used(tx)
		for _, r := range queue {
			if err := r.put(tx, now); err != nil {
				return err
			}
			size += r.size
		}
		oversize = size > db.limit(tx)
		return nil
	})
	if err == nil {
		db.publish(queue, now)
	}
	for _, r := range queue {
		r.oversize = oversize
		r.done <- err
	}
}

func (r *request) put(tx *bolt.Tx, now time.Time) error {
	marks, err := decodeMarks[storedMark](tx.Bucket(markBucket).Get([]byte(r.node)))
	if err != nil {
		return err
	}
	for i := range r.batches {
		b := &r.batches[i]
		var mark *storedMark
		if marks, mark = advance(marks, b.epoch, b.seq); mark == nil {
			continue
		}
		receipt, err := b.put(tx, now)
		if err != nil {
			return err
		}
		acknowledged := func(old storedReceipt) bool { return old.Seq < r.batches[0].seq }
		b.fresh, mark.Last = true, append(slices.DeleteFunc(mark.Last, acknowledged), receipt)
	}
	data, err := json.Marshal(marks)
	if err != nil {
		return err
	}
	return tx.Bucket(markBucket).Put([]byte(r.node), data)
}

func (b *batch) put(tx *bolt.Tx, now time.Time) (storedReceipt, error) {
	log := tx.Bucket(chunkBucket)
	receipt := storedReceipt{Seq: b.seq, Arrived: now.UnixMilli(), After: log.Sequence()}
	for i := range b.chunks {
		c := &b.chunks[i]
		if err := c.put(tx, now); err != nil {
			return receipt, err
		}
		for _, p := range c.problems {
			receipt.Problems = append(receipt.Problems, Count{c.Origin, string(p.Reason), p.Count, p.Bytes})
		}
	}
	receipt.End = log.Sequence()
	return receipt, nil
}

func (in *incoming) put(tx *bolt.Tx, now time.Time) error {
	in.Arrived = now
	if err := putProblems(tx, in.Origin, in.problems, now); err != nil || in.stored == nil {
		return err
	}
	log, c := tx.Bucket(chunkBucket), in.stored
	log.FillPercent = 1 // it is only ever appended to
	c.last, c.arrived = log.Sequence()+c.numbers(), now.UnixNano()
	return errors.Join(log.SetSequence(c.last), log.Put(key(c.last), c.encode()))
}

// publish passes stored requests on to the totals, the latest values and those who wait.
func (db *DB) publish(stored []*request, now time.Time) {
	var found []Finding
	for _, r := range stored {
		for _, b := range r.batches {
			db.countBatch(b)
			for _, c := range b.chunks {
				if b.fresh && !db.opts.NoLatest {
					found = append(found, db.keepLatest(c.Entry)...)
				}
			}
		}
	}
	if len(found) > 0 {
		if err := db.update(func(tx *bolt.Tx) error { return db.putFindings(tx, found, now) }); err != nil {
			db.opts.Log.Error("stats: cannot record a problem", "error", err)
		}
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	close(db.arrived)
	db.arrived = make(chan struct{})
}

func (db *DB) countBatch(b batch) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !b.fresh {
		db.totals.RepeatedBatches++
		return
	}
	for _, c := range b.chunks {
		if c.stored != nil {
			db.totals.Records += c.stored.count
		}
		for _, p := range c.problems {
			db.totals.Problems[reasonLabel(p.Reason)] += p.Count
		}
	}
}
