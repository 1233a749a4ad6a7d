// Package boltfile turns damage to a bbolt file into an error. bbolt itself
// panics on a bad page, and faults on a page that a short file lacks.
package boltfile

import (
	"fmt"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

// Open is bbolt.Open for a file that only its owner may read.
func Open(path string, options *bbolt.Options) (db *bbolt.DB, err error) {
	if err := Guard(func() (err error) {
		db, err = bbolt.Open(path, 0o600, options)
		return err
	}); err != nil {
		return nil, err
	}
	if err := db.View(func(tx *bbolt.Tx) error {
		info, err := os.Stat(path)
		if err == nil && info.Size() < tx.Size() {
			err = fmt.Errorf("the file is damaged: it has %d of its %d bytes", info.Size(), tx.Size())
		}
		return err
	}); err != nil {
		_ = db.Close()
		return nil, err
	}
	return db, nil
}

// Guard runs code that reads a file's pages.
func Guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged: %v", cause)
		}
	}()
	return use()
}
