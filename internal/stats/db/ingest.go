package db

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A mark is the newest batch stored from one run of nodeagent.
type mark struct {
	Epoch uint64 `json:"epoch"`
	Seq   uint64 `json:"seq"`
}

// maxMarks is how many runs are remembered for each node. A node sends in
// order, so only a request still in flight from a killed run needs an older one.
const maxMarks = 16

// incoming is a chunk that is ready to be stored.
type incoming struct {
	wire.Chunk
	batch  int
	origin Origin
	data   []byte
	count  uint64
}

// Ingest stores the batches of a node's request that it has not stored before,
// and returns once they are on disk. The error wraps wire.ErrDamaged or
// wire.ErrNewer if the request is at fault.
func (db *DB) Ingest(node, subcluster string, request []byte) error {
	batches, err := wire.ParseRequest(request)
	if err != nil {
		return err
	}
	now := time.Now()
	var chunks []incoming
	for i, b := range batches {
		for _, c := range b.Chunks {
			in := incoming{Chunk: c, batch: i, origin: originOf(node, subcluster, c.Source)}
			in.data, in.count = encodeChunk(in.origin, now.UnixNano(), c.Records)
			chunks = append(chunks, in)
		}
	}
	var fresh []bool
	var oversize bool
	err = db.bolt.Batch(func(tx *bolt.Tx) (err error) { // which may run twice
		if fresh, err = advanceMarks(tx, node, batches); err != nil {
			return err
		}
		for _, c := range chunks {
			if fresh[c.batch] {
				err = errors.Join(err, putChunk(tx, c), putProblems(tx, c.origin, c.Problems, now))
			}
		}
		oversize = db.used(tx) > db.opts.MaxBytes
		return err
	})
	if err != nil {
		return err
	}
	// The records are safe, so what fails from here on is not the node's concern.
	err = db.publish(slices.DeleteFunc(chunks, func(c incoming) bool { return !fresh[c.batch] }), fresh, now)
	if oversize {
		err = errors.Join(err, db.expire(now))
	}
	if err != nil {
		db.opts.Log.Error("stats: cannot update the history", "error", err)
	}
	return nil
}

// advanceMarks reports which batches are new.
func advanceMarks(tx *bolt.Tx, node string, batches []wire.Batch) ([]bool, error) {
	var marks []mark
	if data := tx.Bucket(markBucket).Get([]byte(node)); data != nil && json.Unmarshal(data, &marks) != nil {
		return nil, errDamaged
	}
	fresh := make([]bool, len(batches))
	for i, b := range batches {
		at := slices.IndexFunc(marks, func(m mark) bool { return m.Epoch == b.Epoch })
		if at < 0 {
			at, marks = len(marks), append(marks, mark{Epoch: b.Epoch})
		}
		fresh[i], marks[at].Seq = b.Seq > marks[at].Seq, max(b.Seq, marks[at].Seq)
	}
	data, err := json.Marshal(marks[max(0, len(marks)-maxMarks):])
	if err != nil {
		return nil, err
	}
	return fresh, tx.Bucket(markBucket).Put([]byte(node), data)
}

func putChunk(tx *bolt.Tx, c incoming) error {
	if c.count == 0 {
		return nil
	}
	chunks := tx.Bucket(chunkBucket)
	chunks.FillPercent = 1 // it is only ever appended to
	last := chunks.Sequence() + c.count
	return errors.Join(chunks.SetSequence(last), chunks.Put(key(last), c.data), tx.Bucket(taskBucket).Put(taskKey(c.origin.Task, last), nil))
}

// publish passes stored chunks on to the latest values and to those who wait.
func (db *DB) publish(chunks []incoming, fresh []bool, now time.Time) error {
	var found []finding
	db.mu.Lock()
	for _, isNew := range fresh {
		if !isNew {
			db.totals.RepeatedBatches++
		}
	}
	for _, c := range chunks {
		db.totals.Records += c.count
		for _, p := range c.Problems {
			db.totals.Problems[reasonLabel(p.Reason)] += p.Count
		}
		if over := db.latest.add(c.origin, c.Records, now, keepLast); over > 0 {
			found = append(found, finding{c.origin, wire.Problem{Reason: wire.Series, Count: over, Message: tooManySeries}})
		}
	}
	close(db.arrived)
	db.arrived = make(chan struct{})
	db.mu.Unlock()
	if len(found) == 0 {
		return nil
	}
	return db.bolt.Batch(func(tx *bolt.Tx) error { return db.putFindings(tx, found, now) })
}
