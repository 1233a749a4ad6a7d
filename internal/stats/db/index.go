package db

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A stretch of the log is indexed once it is this old or this large, or a twentieth of all that may be kept.
const (
	stretchAge   = 30 * time.Second
	stretchBytes = 64 << 20
)

// indexed is the newest number that the index covers. Readers go through the log beyond it.
func indexed(tx *bolt.Tx) uint64 { return tx.Bucket(blockBucket).Sequence() }

// A stretch is the index of some of the log, before it is stored.
type stretch struct {
	end   uint64
	spans map[string]*span // by source
	jobs  map[hash]*jobBlock
}

type span struct {
	refList
	job *jobBlock
	// runKey is nil for a file on a host. run is the latest news of the task, if there was any.
	runKey, run []byte
}

type jobBlock struct {
	block
	name string
}

// index adds every stretch that is due. db.tidying must be held.
func (db *DB) index(ctx context.Context, now time.Time) error {
	for ctx.Err() == nil {
		var s stretch
		err := db.view(func(tx *bolt.Tx) (err error) {
			if s.end, err = dueStretch(tx, min(db.limit(tx)/20, stretchBytes), now); err != nil || s.end == 0 {
				return err
			}
			return s.read(tx)
		})
		if err != nil || s.end == 0 {
			return err
		}
		if err := db.update(s.put); err != nil {
			return err
		}
	}
	return nil
}

// dueStretch returns where the next stretch ends, or zero if it may still grow.
func dueStretch(tx *bolt.Tx, room int64, now time.Time) (end uint64, _ error) {
	var closes int64
	for c, err := range chunksAfter(tx, indexed(tx)) {
		if end == 0 {
			closes = c.arrived + stretchAge.Nanoseconds()
		}
		if err != nil || c.arrived > closes {
			return end, err
		}
		if end, room = c.last, room-int64(c.size()); room <= 0 {
			return end, nil
		}
	}
	if now.UnixNano() < closes {
		return 0, nil
	}
	return end, nil
}

// size is about what the chunk takes in the file, with its key and header.
func (c *chunk) size() int { return 64 + len(c.source) + len(c.content) }

func (s *stretch) read(tx *bolt.Tx) error {
	s.spans, s.jobs = map[string]*span{}, map[hash]*jobBlock{}
	for c, err := range chunksAfter(tx, indexed(tx)) {
		if err != nil || c.last > s.end {
			return err
		}
		r, err := c.ref()
		if err != nil {
			return err
		}
		span := s.spanOf(c.source)
		span.add(r)
		span.job.include(r, c.size())
		if c.kind == runNews {
			span.run = bytes.Clone(c.content)
		}
	}
	return nil
}

func (s *stretch) spanOf(from source) *span {
	if found := s.spans[string(from)]; found != nil {
		return found
	}
	o := from.origin()
	job := o.Job()
	id := jobHash(job)
	if s.jobs[id] == nil {
		s.jobs[id] = &jobBlock{newBlock(s.end), job.Name}
	}
	made := &span{job: s.jobs[id]}
	if o.Task != "" {
		made.runKey = runKey(o, id)
	}
	s.spans[string(from)] = made
	return made
}

func (s *stretch) put(tx *bolt.Tx) error {
	// In the order of their last chunks, so that the latest news of a task wins.
	sources := slices.SortedFunc(maps.Keys(s.spans), func(a, b string) int { return s.spans[a].compare(s.spans[b].refList) })
	runs := tx.Bucket(runBucket)
	for _, from := range sources {
		span := s.spans[from]
		if span.job.addSpan(source(from), span.refs); span.runKey == nil {
			continue
		}
		if span.run == nil {
			_, span.run = splitRun(runs.Get(span.runKey))
		}
		if err := runs.Put(span.runKey, append(key(s.end), span.run...)); err != nil {
			return err
		}
	}
	for id, b := range s.jobs {
		j := jobAt(tx, id)
		if j.size == 0 {
			j.removed = start(tx) // it may have been here before
		}
		j.size, j.arrived, j.name = j.size+b.bytes(), b.arrived, []byte(b.name)
		if err := errors.Join(j.put(tx), tx.Bucket(blockBucket).Put(blockKey(id, s.end), b.encode())); err != nil {
			return err
		}
	}
	return tx.Bucket(blockBucket).SetSequence(s.end)
}

// splitRun reads a value of runBucket.
func splitRun(data []byte) (newestBlock uint64, run []byte) {
	r := reader{rest: data}
	newestBlock = r.fixed()
	return newestBlock, r.rest
}
