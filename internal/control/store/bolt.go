package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/attrctl/attrctl/internal/sys/boltfile"
)

type bolt struct {
	db *bbolt.DB

	writing sync.Mutex
	// doubt is set once the file shows a commit that was reported as failed.
	doubt error
}

// OpenBolt opens the embedded store in one file, which it creates if need be.
func OpenBolt(path string) (Store, error) {
	db, err := boltfile.Open(path, &bbolt.Options{Timeout: 2 * time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use; is another `attrctl serve` running on this data directory?", path)
	} else if _, denied := errors.AsType[*fs.PathError](err); denied {
		return nil, err
	} else if err != nil {
		return nil, damaged(path, err)
	}
	return &bolt{db: db}, nil
}

func damaged(path string, err error) error {
	return fmt.Errorf("read %s: %w; move it away, and run `attrctl restore` with a backup", path, err)
}

func (b *bolt) Load() (records []Record, err error) {
	read := func(tx *bbolt.Tx) error {
		return tx.ForEach(func(kind []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(name, value []byte) error {
				records = append(records, Record{Kind: string(kind), Name: string(name), Value: bytes.Clone(value)})
				return nil
			})
		})
	}
	if err := boltfile.Guard(func() error { return b.db.View(read) }); err != nil {
		return nil, damaged(b.db.Path(), err)
	}
	return records, nil
}

func (b *bolt) Commit(writes []Record) error {
	if err := checkNames(writes); err != nil {
		return err
	}
	// bbolt splits pages only at the commit, so many writes out of order take quadratic time.
	writes = latest(writes)
	slices.SortFunc(writes, func(a, b Record) int { return strings.Compare(a.Name, b.Name) })
	return b.commit(b.db.Update, writes)
}

// commit refuses to go on after a failure that may have left the writes in place,
// as one of bbolt's last fsync does: the caller's memory would be out of step.
// An earlier failure, as on a full disk, leaves nothing and may be tried again.
func (b *bolt) commit(update func(func(*bbolt.Tx) error) error, writes []Record) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	if b.doubt != nil {
		return b.doubt
	}
	id := 0
	err := update(func(tx *bbolt.Tx) error {
		id = tx.ID()
		for _, w := range writes {
			bucket, err := tx.CreateBucketIfNotExists([]byte(w.Kind))
			if err != nil {
				return err
			}
			if w.Value == nil {
				err = bucket.Delete([]byte(w.Name))
			} else {
				err = bucket.Put([]byte(w.Name), w.Value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && id != 0 && b.mayShow(id) {
		b.doubt = fmt.Errorf("a write to %s failed, but may have been made (%w); no more are taken until you check the disk and restart attrctl", b.db.Path(), err)
		return b.doubt
	}
	return err
}

// mayShow reports whether readers see a transaction, or there is no telling.
func (b *bolt) mayShow(id int) bool {
	shown := true
	_ = b.db.View(func(tx *bbolt.Tx) error { // a failure leaves it true
		shown = tx.ID() >= id
		return nil
	})
	return shown
}

func (b *bolt) Close() error { return b.db.Close() }
