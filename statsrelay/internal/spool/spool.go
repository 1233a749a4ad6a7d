// Package spool is the queue of batches on a node's disk. A batch and the file
// offsets that it accounts for are written in one transaction, so that after a
// crash every line is either in the queue or still to be read, never both.
package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/sys/boltfile"
)

const (
	version = 2
	// requestSize bounds the batches sent together, before compression.
	requestSize = 2 << 20
	// overhead is what the database spends on a batch besides its bytes.
	overhead = 32
)

var (
	meta    = []byte("meta") // its sequence is the version
	batches = []byte("batches")
	states  = []byte("states")
)

// A Spool may be filled by one goroutine while another empties it.
type Spool struct {
	db    *bolt.DB
	epoch uint64
	size  atomic.Int64
}

// Open opens the spool in dir, creating it if need be.
func Open(dir string) (*Spool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "spool.db")
	db, err := boltfile.Open(path, &bolt.Options{Timeout: 2 * time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another nodeagent, or still locked after an earlier failure", path)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w; if it is damaged, move it away, and files will be sent again from their start", path, err)
	}
	db.AllocSize = 1 << 20
	s := &Spool{db: db, epoch: rand.Uint64()}
	if err := boltfile.Guard(func() error { return db.Update(s.prepare) }); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return s, nil
}

func (s *Spool) prepare(tx *bolt.Tx) error {
	for _, name := range [][]byte{meta, batches, states} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	if v := tx.Bucket(meta).Sequence(); v > version {
		return fmt.Errorf("written by a newer nodeagent (format %d; this one reads up to %d); upgrade nodeagent again", v, version)
	}
	c := tx.Bucket(batches).Cursor()
	for k, frame := c.First(); k != nil; k, frame = c.Next() {
		s.size.Add(int64(len(frame) + overhead))
	}
	return tx.Bucket(meta).SetSequence(version)
}

// Close releases the spool.
func (s *Spool) Close() error { return s.db.Close() }

// Size is the number of bytes that wait to be sent.
func (s *Spool) Size() int64 { return s.size.Load() }

// States calls visit with each saved state, which it must not keep.
func (s *Spool) States(visit func(key string, state []byte) error) error {
	return s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(states).ForEach(func(k, v []byte) error { return visit(string(k), v) })
	})
}

// State returns one saved state, or nil.
func (s *Spool) State(key string) (state []byte, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		state = bytes.Clone(tx.Bucket(states).Get([]byte(key)))
		return nil
	})
	return state, err
}

// Commit queues body, unless it is empty, and saves the changed states, all or
// nothing. A nil state is forgotten.
func (s *Spool) Commit(body []byte, changed map[string][]byte) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		for key, state := range changed {
			err := tx.Bucket(states).Delete([]byte(key))
			if err == nil && state != nil {
				err = tx.Bucket(states).Put([]byte(key), state)
			}
			if err != nil {
				return err
			}
		}
		// A batch that the server refused for its size would hold up all after it for good.
		for part := range wire.Split(body, requestSize) {
			if err := s.put(tx, part); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Spool) put(tx *bolt.Tx, body []byte) error {
	b := tx.Bucket(batches)
	b.FillPercent = 1 // it is only ever appended to
	seq, err := b.NextSequence()
	if err != nil {
		return err
	}
	frame := wire.Frame(s.epoch, seq, body)
	tx.OnCommit(func() { s.size.Add(int64(len(frame) + overhead)) })
	return b.Put(binary.BigEndian.AppendUint64(nil, seq), frame)
}

// A Request is a run of the oldest batches. They share an epoch, so the server
// needs to remember only a node's last few.
type Request struct {
	Data []byte
	// Damaged counts batches in the run that failed their checksum and are not in Data.
	Damaged int
	last    []byte
}

// Empty reports that the spool had nothing.
func (r Request) Empty() bool { return r.last == nil }

// Next returns the oldest batches, and leaves them queued.
func (s *Spool) Next() (Request, error) {
	var r Request
	err := s.db.View(func(tx *bolt.Tx) error {
		var epoch uint64
		size, c := 0, tx.Bucket(batches).Cursor()
		for k, frame := c.First(); k != nil && size < requestSize; k, frame = c.Next() {
			h, _, _, err := wire.Cut(frame)
			switch {
			case err != nil:
				r.Damaged++
			case r.Data != nil && h.Epoch != epoch:
				return nil
			default:
				r.Data, epoch, size = append(r.Data, frame...), h.Epoch, size+int(h.BodySize)
			}
			r.last = append(r.last[:0], k...)
		}
		return nil
	})
	return r, err
}

// Ack removes the batches of a request that the server has stored.
func (s *Spool) Ack(r Request) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		var freed int64
		tx.OnCommit(func() { s.size.Add(-freed) })
		c := tx.Bucket(batches).Cursor()
		for k, frame := c.First(); k != nil && bytes.Compare(k, r.last) <= 0; k, frame = c.Seek(k) {
			freed += int64(len(frame) + overhead)
			if err := c.Delete(); err != nil {
				return err
			}
		}
		return nil
	})
}
