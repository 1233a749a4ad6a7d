package store

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

type bolt struct{ db *bbolt.DB }

// OpenBolt opens the embedded store in one file, which it creates if need be.
func OpenBolt(path string) (Store, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: 2 * time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use; is another `attrctl serve` running on this data folder?", path)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return bolt{db}, nil
}

func (b bolt) Load() (records []Record, err error) {
	err = b.db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(kind []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(name, value []byte) error {
				records = append(records, Record{Kind: string(kind), Name: string(name), Value: bytes.Clone(value)})
				return nil
			})
		})
	})
	return records, err
}

func (b bolt) Commit(writes []Record) error {
	if err := checkNames(writes); err != nil {
		return err
	}
	return b.db.Update(func(tx *bbolt.Tx) error {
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
}

func (b bolt) Close() error { return b.db.Close() }
