package store

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
)

func TestBoltTakesNoWriteAfterOneInDoubt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "attrctl.db")
	open := func() *bolt {
		s, err := OpenBolt(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Close() })
		return s.(*bolt)
	}
	write := func(name string) []Record { return []Record{{Kind: "nodes", Name: name, Value: []byte("{}")}} }
	b, errDisk := open(), errors.New("the disk has failed")

	failsEarly := func(f func(*bbolt.Tx) error) error {
		return b.db.Update(func(tx *bbolt.Tx) error { return errors.Join(f(tx), errDisk) })
	}
	if err := b.commit(failsEarly, write("lost")); !errors.Is(err, errDisk) {
		t.Fatalf("a commit that fails early: %v", err)
	}
	if err := b.Commit(write("made")); err != nil {
		t.Fatalf("after a failure that left nothing: %v", err)
	}

	failsLast := func(f func(*bbolt.Tx) error) error { return errors.Join(b.db.Update(f), errDisk) }
	for _, err := range []error{b.commit(failsLast, write("in doubt")), b.Commit(write("refused"))} {
		if !errors.Is(err, errDisk) || !strings.Contains(err.Error(), "restart attrctl") {
			t.Errorf("got %v; want the cause, and to be told to restart", err)
		}
	}

	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	b = open()
	if records, err := b.Load(); err != nil || len(records) != 2 || records[0].Name != "in doubt" || records[1].Name != "made" {
		t.Errorf("after a restart the store holds %q, %v", records, err)
	}
	if err := b.Commit(write("again")); err != nil {
		t.Errorf("after a restart: %v", err)
	}
}
