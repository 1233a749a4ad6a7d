package db

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"

	bolt "go.etcd.io/bbolt"
)

// ErrNoRoom reports a disk on which stats would take the space that changes need.
var ErrNoRoom = errors.New("the disk of attrctl's data directory is nearly full, so stats wait on the nodes; free some space")

const (
	// minFree is the least free space into which a history grows.
	minFree = 1 << 20
	// minLimit is the least that a history is cut down to for want of space. Short of
	// that, records are better off in the nodes' spools.
	minLimit = 16 << 20
)

// free is the space left on the disk that the history shares with the store.
func (db *DB) free() int64 {
	dir := filepath.Dir(db.path)
	for _, dir := range []string{dir, filepath.Dir(dir)} { // the first may be yet to be made
		if free, err := db.opts.free(dir); err == nil {
			return free
		}
	}
	return math.MaxInt64 / 2
}

// reserve is the free space that a history of some size leaves to the store.
func reserve(size, free int64) int64 { return min((size+free)/4, 256<<20) }

// used is the space that holds data. The file itself never shrinks, but reuses the rest.
func used(tx *bolt.Tx) int64 { return tx.Size() - int64(tx.DB().Stats().FreeAlloc) }

// limit is how much the history may use. On a disk that is nearly full that is less
// than the file has already, since bbolt needs free pages that lie side by side.
func (db *DB) limit(tx *bolt.Tx) int64 {
	size, free := tx.Size(), db.free()
	return min(db.opts.MaxBytes, max(size-size/8+max(free-reserve(size, free), 0), minLimit))
}

// halfLimit is for when the file may not grow, and its free pages are too scattered for a write.
func (db *DB) halfLimit(tx *bolt.Tx) int64 { return max(db.limit(tx)/2, minLimit) }

// leave has tx fail if it would grow the file into the last bytes of the disk.
func (db *DB) leave(tx *bolt.Tx, bytes int64) {
	size, room := tx.Size(), max(db.free()-bytes, 0)
	if runtime.GOOS == "windows" { // where the file is as large as its mapping
		if info, err := os.Stat(db.path); err == nil {
			size = info.Size()
		}
	}
	tx.DB().MaxSize = int(min(size+room, math.MaxInt))
	tx.DB().AllocSize = int(min(db.opts.MaxBytes/16, room/16, 16<<20))
}
