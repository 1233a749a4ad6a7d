package spool

import (
	"bytes"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var body = wire.Chunk{Problems: []wire.Problem{{Reason: wire.Lost, Count: 1}}}.Append(nil)

func TestBatchesStayUntilAcknowledged(t *testing.T) {
	dir := t.TempDir()
	s := must(Open(dir))
	check(t, s.Commit(body, nil))
	check(t, s.Commit(body, nil))
	size := s.Size()
	check(t, s.Close())

	s = must(Open(dir))
	defer s.Close()
	if s.Size() != size {
		t.Errorf("size is %d after a restart, was %d", s.Size(), size)
	}
	check(t, s.Commit(body, nil))
	for _, want := range []int{2, 1} { // each run's batches go together
		r := must(s.Next())
		if got := len(must(wire.ParseRequest(r.Data))); got != want {
			t.Fatalf("got %d batches, want %d", got, want)
		}
		check(t, s.Ack(r))
	}
	if !must(s.Next()).Empty() || s.Size() != 0 {
		t.Errorf("%d bytes are left", s.Size())
	}
}

func TestDamagedBatchHoldsUpNoOther(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	check(t, s.Commit(body, nil))
	check(t, s.Commit(body, nil))
	check(t, s.db.Update(func(tx *bolt.Tx) error {
		k, _ := tx.Bucket(batches).Cursor().First()
		return tx.Bucket(batches).Put(k, []byte("rot"))
	}))
	if r := must(s.Next()); r.Damaged != 1 || must(wire.ParseRequest(r.Data))[0].Seq != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestNewerSpoolIsRefused(t *testing.T) {
	dir := t.TempDir()
	s := must(Open(dir))
	check(t, s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(meta).SetSequence(version + 1) }))
	check(t, s.Close())
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "newer nodeagent") {
		t.Fatal(err)
	}
}

// The ends of thousands of tasks that ran while nodeagent was down come in one commit.
func TestCommitOfAnySizeGivesRequestsThatTheServerTakes(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	end := wire.Chunk{Run: &wire.Run{Message: strings.Repeat("x", wire.MaxName)}}.Append(nil)
	left := wire.MaxRequest/len(end) + 1
	check(t, s.Commit(bytes.Repeat(end, left), nil))
	for r := must(s.Next()); !r.Empty(); r = must(s.Next()) {
		for _, b := range must(wire.ParseRequest(r.Data)) {
			left -= len(b.Chunks)
		}
		check(t, s.Ack(r))
	}
	if left != 0 || s.Size() != 0 {
		t.Errorf("%d chunks and %d bytes are left", left, s.Size())
	}
}
