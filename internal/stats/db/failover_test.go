package db

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestASpoolGoesToAnotherServerAndBack(t *testing.T) {
	first, second := open(t, t.TempDir(), Options{}), open(t, t.TempDir(), Options{})
	send := func(to *DB, seq int) {
		check(t, to.Ingest(t.Context(), node1, frame(7, uint64(seq), numbered(spark, seq, seq))))
	}
	send(first, 1)
	send(first, 2) // stored, but the leader dies before it answers
	send(second, 2)
	send(second, 3)
	send(first, 4)
	send(first, 4)
	if a, b := all(t, first, Filter{}), all(t, second, Filter{}); !slices.Equal(a, []int{1, 2, 4}) || !slices.Equal(b, []int{2, 3}) {
		t.Errorf("the servers have %v and %v", a, b)
	}
}

func TestDamagedHistoryIsRefusedAndLeftAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows bbolt pads a damaged file with zeros, and may keep it open")
	}
	dir := t.TempDir()
	db := open(t, dir, Options{})
	check(t, db.Ingest(t.Context(), node1, frame(7, 1, numbered(spark, 1, 5000))))
	check(t, db.Close())
	whole, err := os.ReadFile(filepath.Join(dir, "stats.db"))
	check(t, err)
	metas := 2 * os.Getpagesize()
	for name, data := range map[string][]byte{
		"cut short":   whole[:2*metas],
		"overwritten": slices.Concat(whole[:metas], bytes.Repeat([]byte{0xa5}, len(whole)-metas)),
		"text":        bytes.Repeat([]byte("not a database\n"), 5000),
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "stats.db")
		check(t, os.WriteFile(path, data, 0o600))
		_, err = Open(dir, Options{})
		if now, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "move it away") || !bytes.Equal(now, data) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
