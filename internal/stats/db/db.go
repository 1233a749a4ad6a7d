// Package db keeps the history of stats records on the server's disk, and
// derives the latest values and a Prometheus remote write feed from it.
//
// Records are numbered as they arrive, and stored in the chunks in which they
// were read. A node's high-water mark is committed with its records, so a batch
// that is sent twice is stored once.
package db

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/boltfile"
)

const version = 1

var (
	metaBucket    = []byte("meta")     // its sequence is the version
	chunkBucket   = []byte("chunks")   // number of a chunk's last record -> chunk; its sequence is the newest number
	taskBucket    = []byte("tasks")    // hash of a task ID, and a chunk's key -> nothing
	markBucket    = []byte("marks")    // node -> high-water marks
	problemBucket = []byte("problems") // hash of an origin and a reason -> Problem

	historyKey = []byte("history") // tells this history's cursors from another's
	expiredKey = []byte("expired") // number of the newest record that retention removed
	writtenKey = []byte("written") // number of the newest record that remote write has passed
)

// Options configure a DB. Zero means the default.
type Options struct {
	// MaxAge is how long after its arrival a record is kept: DefaultMaxAge.
	MaxAge time.Duration
	// MaxBytes bounds the space in use: DefaultMaxBytes. The oldest records go first.
	MaxBytes int64
	// RemoteWrite is the URL of a Prometheus remote write receiver, if any.
	RemoteWrite string
	Log         *slog.Logger
}

// The defaults for retention.
const (
	DefaultMaxAge   = 7 * 24 * time.Hour
	DefaultMaxBytes = 4 << 30
)

// A DB is safe for concurrent use.
type DB struct {
	opts    Options
	bolt    *bolt.DB
	history uint32

	mu      sync.Mutex
	arrived chan struct{} // closed and replaced when records are stored
	latest  *seriesSet
	totals  Totals
}

// Totals count what has happened since the DB was opened.
type Totals struct {
	Records, RepeatedBatches, Expired, SamplesWritten uint64
	Problems                                          map[string]uint64 // by reason
}

// Open opens the history in dir, creating it if need be.
func Open(dir string, opts Options) (*DB, error) {
	if opts.MaxAge < 0 || opts.MaxBytes < 0 {
		return nil, errors.New("stats retention cannot be negative")
	}
	if err := checkReceiver(opts.RemoteWrite); err != nil {
		return nil, err
	}
	opts.MaxAge, opts.MaxBytes = cmp.Or(opts.MaxAge, DefaultMaxAge), cmp.Or(opts.MaxBytes, DefaultMaxBytes)
	opts.Log = cmp.Or(opts.Log, slog.Default())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "stats.db")
	b, err := boltfile.Open(path, &bolt.Options{Timeout: 2 * time.Second, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another attrctl; give each its own data directory", path)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w; if it is damaged, move it away to start an empty history", path, err)
	}
	b.AllocSize = int(min(opts.MaxBytes/16, 16<<20))
	b.MaxBatchDelay = 2 * time.Millisecond // nodes that send at about the same time share one sync
	db := &DB{opts: opts, bolt: b, arrived: make(chan struct{}), latest: newSeriesSet(), totals: Totals{Problems: map[string]uint64{}}}
	err = boltfile.Guard(func() error {
		if err := b.Update(db.prepare); err != nil {
			return err
		}
		return b.View(db.replay)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w; to start an empty history instead, move it away", path, err), b.Close())
	}
	return db, nil
}

func (db *DB) prepare(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, chunkBucket, taskBucket, markBucket, problemBucket} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	meta := tx.Bucket(metaBucket)
	if v := meta.Sequence(); v > version {
		return fmt.Errorf("written by a newer attrctl (format %d; this one reads up to %d); upgrade attrctl again", v, version)
	}
	db.history = cmp.Or(uint32(number(meta.Get(historyKey))), rand.Uint32()|1<<31)
	return errors.Join(meta.Put(historyKey, key(uint64(db.history))), meta.SetSequence(version))
}

// Run applies retention and feeds remote write until ctx ends.
func (db *DB) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if db.opts.RemoteWrite != "" {
		wg.Go(func() {
			if err := boltfile.Guard(func() error { newRemoteWriter(db).run(ctx); return nil }); err != nil {
				db.opts.Log.Error("stats: remote write has stopped", "error", err)
			}
		})
	}
	for ; ctx.Err() == nil; backoff.Sleep(ctx, 10*time.Second, nil) {
		if err := boltfile.Guard(func() error { return db.expire(time.Now()) }); err != nil {
			db.opts.Log.Error("stats: cannot apply retention", "error", err)
		}
	}
}

// Close releases the history. Run must have returned.
func (db *DB) Close() error { return db.bolt.Close() }

// Arrived returns a channel that is closed when records are next stored.
func (db *DB) Arrived() <-chan struct{} {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.arrived
}

func key(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// number reads the number that a key ends with. A missing one is zero.
func number(b []byte) uint64 {
	if len(b) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(b[len(b)-8:])
}
