// Package db keeps the history of stats records on the server's disk.
//
// Records are numbered as they arrive, and appended to a log in the chunks in
// which they were read. A node's high-water mark is committed with its records,
// so a batch that is sent twice is stored once. An index by job follows the log
// at a distance, so that storing a chunk writes no page at a random place.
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
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sync/semaphore"

	"github.com/attrctl/attrctl/internal/stats/series"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/boltfile"
	"github.com/attrctl/attrctl/internal/sys/diskspace"
)

const version = 2

var (
	metaBucket    = []byte("meta")     // its sequence is the version
	chunkBucket   = []byte("chunks")   // number of a chunk's last record -> chunk; its sequence is the newest number
	markBucket    = []byte("marks")    // node -> the batches that it has sent
	problemBucket = []byte("problems") // hash of an origin and a reason -> storedProblem

	// The index is made from the chunks.
	blockBucket = []byte("blocks") // hash of a job, and a number -> block; its sequence is the newest number indexed
	jobBucket   = []byte("jobs")   // hash of a job -> jobEntry
	runBucket   = []byte("runs")   // runKey -> the number of the task's newest block, and its wire.Run

	historyKey = []byte("history") // tells this history's cursors from another's
	writtenKey = []byte("written") // number of the newest record that remote write has passed
)

// Options configure a DB. Zero means the default.
type Options struct {
	// MaxAge is how long after its arrival a record is kept: DefaultMaxAge.
	MaxAge time.Duration
	// MaxBytes bounds the space in use: DefaultMaxBytes. The oldest records of the largest job go first.
	MaxBytes int64
	// NoLatest keeps no latest values, for a server whose series go out another way.
	NoLatest bool
	Log      *slog.Logger

	// free stands in for the disk in tests.
	free func(dir string) (int64, error)
}

// The defaults for retention.
const (
	DefaultMaxAge   = 7 * 24 * time.Hour
	DefaultMaxBytes = 4 << 30
)

// A DB is safe for concurrent use.
type DB struct {
	opts Options
	path string
	// file is nil for as long as the disk is too full to open it. history is set before it.
	file    atomic.Pointer[bolt.DB]
	history uint32

	inFlight *semaphore.Weighted
	// decoding has a place for each request that may use a core, and writing has one place.
	decoding, writing chan struct{}
	committed         time.Time // guarded by writing
	// tidying is held while the index or retention is at work.
	tidying sync.Mutex

	// mu guards the following fields.
	mu      sync.Mutex
	queue   []*request
	arrived chan struct{} // closed and replaced when records are stored
	totals  Totals

	latestMu sync.Mutex
	latest   series.Set
}

// Totals count what has happened since the DB was opened.
type Totals struct {
	Records, RepeatedBatches, Expired uint64
	Problems                          map[string]uint64 // by reason
}

// Open opens the history in dir, creating it if need be. If the disk is too full
// for that, the DB answers ErrNoRoom until Run has been able to.
func Open(dir string, opts Options) (*DB, error) {
	if opts.MaxAge < 0 || opts.MaxBytes < 0 {
		return nil, errors.New("stats retention cannot be negative")
	}
	opts.MaxAge, opts.MaxBytes = cmp.Or(opts.MaxAge, DefaultMaxAge), cmp.Or(opts.MaxBytes, DefaultMaxBytes)
	opts.Log = cmp.Or(opts.Log, slog.Default())
	if opts.free == nil {
		opts.free = diskspace.Free
	}
	db := &DB{
		opts: opts, path: filepath.Join(dir, "stats.db"), inFlight: semaphore.NewWeighted(maxInFlight),
		// Half of the cores are left for changes.
		decoding: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)), writing: make(chan struct{}, 1),
		arrived: make(chan struct{}), totals: Totals{Problems: map[string]uint64{}},
	}
	if err := db.open(); err != nil && !errors.Is(err, ErrNoRoom) {
		return nil, err
	}
	return db, nil
}

func (db *DB) open() error {
	full := db.free() < minFree
	if _, err := os.Stat(db.path); err != nil && full {
		return ErrNoRoom // half of a new file would pass for a damaged one
	}
	if err := os.MkdirAll(filepath.Dir(db.path), 0o700); err != nil {
		return err
	}
	file, err := boltfile.Open(db.path, &bolt.Options{Timeout: 2 * time.Second, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s is in use by another attrctl; give each its own data directory", db.path)
	} else if err != nil {
		return fmt.Errorf("open %s: %w; if it is damaged, move it away to start an empty history", db.path, err)
	}
	file.AllocSize = 0 // until leave has seen what room there is
	err = boltfile.Guard(func() error { return db.load(file) })
	switch {
	case err == nil:
		db.file.Store(file)
		return nil
	case full:
		err = fmt.Errorf("%w: %w", ErrNoRoom, err)
	default:
		err = fmt.Errorf("%s: %w; to start an empty history instead, move it away", db.path, err)
	}
	return errors.Join(err, file.Close())
}

func (db *DB) load(file *bolt.DB) error {
	if err := file.Update(db.prepare); err != nil && !errors.Is(err, errNothing) {
		return err
	}
	if db.opts.NoLatest {
		return nil
	}
	return file.View(func(tx *bolt.Tx) error {
		return replay(tx, tx.Bucket(chunkBucket).Sequence(), func(e Entry) { db.keepLatest(e) })
	})
}

// errNothing rolls back a transaction that has no need to touch the disk.
var errNothing = errors.New("nothing to do")

func (db *DB) prepare(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, chunkBucket, markBucket, problemBucket, blockBucket, jobBucket, runBucket} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	meta := tx.Bucket(metaBucket)
	db.history = cmp.Or(uint32(number(meta.Get(historyKey))), rand.Uint32()|1<<31)
	switch v := meta.Sequence(); {
	case v > version:
		return fmt.Errorf("written by a newer attrctl (format %d; this one reads up to %d); upgrade attrctl again", v, version)
	case v == version:
		return errNothing
	case v == 1: // whose chunks are read as they are, and indexed anew
		if err := tx.DeleteBucket([]byte("tasks")); err != nil {
			return err
		}
	}
	return errors.Join(meta.Put(historyKey, key(uint64(db.history))), meta.SetSequence(version))
}

func (db *DB) view(read func(*bolt.Tx) error) error { return db.use((*bolt.DB).View, read) }

// update takes errNothing for success. It never takes more than half of the reserve.
func (db *DB) update(write func(*bolt.Tx) error) error {
	err := db.use((*bolt.DB).Update, func(tx *bolt.Tx) error {
		db.leave(tx, max(reserve(tx.Size(), db.free())/2, minFree))
		return write(tx)
	})
	switch {
	case errors.Is(err, errNothing):
		return nil
	case errors.Is(err, bolterrors.ErrMaxSizeReached):
		return ErrNoRoom
	}
	return err
}

func (db *DB) use(begin func(*bolt.DB, func(*bolt.Tx) error) error, work func(*bolt.Tx) error) error {
	file := db.file.Load()
	if file == nil {
		return ErrNoRoom
	}
	return boltfile.Guard(func() error { return begin(file, work) })
}

// Run keeps up the index and applies retention until ctx ends.
func (db *DB) Run(ctx context.Context) {
	failures := backoff.Backoff{Log: db.opts.Log, What: "stats: cannot keep up the history"}
	for ; ctx.Err() == nil; backoff.Sleep(ctx, 10*time.Second, nil) {
		if db.file.Load() == nil {
			failures.Note(ctx, db.open())
		} else {
			failures.Note(ctx, db.tidy(ctx, time.Now()))
		}
	}
}

// Close releases the history. Run must have returned.
func (db *DB) Close() error {
	if file := db.file.Load(); file != nil {
		return file.Close()
	}
	return nil
}

// MaxAge is how long after its arrival a record is kept.
func (db *DB) MaxAge() time.Duration { return db.opts.MaxAge }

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
