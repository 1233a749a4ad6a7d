package db

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, opts Options) *DB {
	t.Helper()
	opts.Log = slog.New(slog.DiscardHandler)
	db, err := Open(dir, opts)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

var (
	epoch = time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC)
	spark = wire.Source{FrameworkID: "f1", Framework: "spark", Task: "0", TaskName: "etl", File: "s.jsonl"}
)

// fields makes a record of n, and labels given as name, text, name, text.
func fields(n int, labels ...string) wire.Fields {
	f := wire.Fields(nil).AppendValue([]byte("n"), float64(n))
	for pair := range slices.Chunk(labels, 2) {
		f = f.AppendLabel([]byte(pair[0]), []byte(pair[1]))
	}
	return f
}

// numbered makes a chunk of records from first to last, each n seconds after epoch.
func numbered(source wire.Source, first, last int) wire.Chunk {
	c := wire.Chunk{Source: source}
	for n := first; n <= last; n++ {
		c.Records = c.Records.Append(epoch.Add(time.Duration(n)*time.Second).UnixNano(), fields(n))
	}
	return c
}

func frame(run, seq uint64, chunks ...wire.Chunk) []byte {
	var body []byte
	for _, c := range chunks {
		body = c.Append(body)
	}
	return wire.Frame(run, seq, body)
}

// all pages through a query, two records at a time.
func all(t *testing.T, db *DB, f Filter) (ns []int) {
	t.Helper()
	for page := (Page{More: true}); page.More; {
		var err error
		page, err = db.Query(t.Context(), f, page.Cursor, 2)
		check(t, err)
		for _, r := range page.Records {
			ns = append(ns, int(r.Values["n"]))
		}
	}
	return ns
}

func TestRepeatedBatchIsStoredOnceAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	first := numbered(spark, 1, 2)
	first.Problems = []wire.Problem{{Reason: wire.Unparsable, Count: 3, Message: "line 3"}}
	db := open(t, dir, Options{})
	check(t, db.Ingest("node1", "", frame(7, 1, first)))
	check(t, db.Close())

	db = open(t, dir, Options{})
	check(t, db.Ingest("node1", "", append(frame(7, 1, first), frame(7, 2, numbered(spark, 3, 3))...)))
	check(t, db.Ingest("node1", "", frame(8, 1, numbered(spark, 4, 4)))) // its spool was wiped
	check(t, db.Ingest("node1", "", frame(7, 2, numbered(spark, 3, 3)))) // a straggler
	check(t, db.Ingest("node2", "", frame(7, 1, numbered(spark, 5, 5))))
	if diff := cmp.Diff([]int{1, 2, 3, 4, 5}, all(t, db, Filter{})); diff != "" {
		t.Error(diff)
	}
	if problems, err := db.Problems(Filter{Task: "0"}); err != nil || len(problems) != 1 || problems[0].Count != 3 {
		t.Errorf("got %+v, %v", problems, err)
	}
}

func TestFilters(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	other := wire.Source{FrameworkID: "f2", Framework: "flink", Task: "0", TaskName: "sink", File: "s.csv"}
	check(t, db.Ingest("node1", "batch", frame(1, 1, numbered(spark, 1, 3), numbered(wire.Source{File: "/h.csv"}, 4, 4))))
	check(t, db.Ingest("node2", "", frame(1, 1, numbered(other, 5, 6))))
	for _, c := range []struct {
		filter Filter
		want   []int
	}{
		{Filter{Task: "0"}, []int{1, 2, 3, 5, 6}},
		{Filter{Task: "0", Framework: "flink"}, []int{5, 6}},
		{Filter{Framework: "f1"}, []int{1, 2, 3}},
		{Filter{TaskName: "sink"}, []int{5, 6}},
		{Filter{Node: "node2"}, []int{5, 6}},
		{Filter{Subcluster: "batch"}, []int{1, 2, 3, 4}},
		{Filter{File: "/h.csv"}, []int{4}},
		{Filter{Node: "node1", Since: epoch.Add(3 * time.Second)}, []int{3, 4}},
		{Filter{Task: "1"}, nil},
	} {
		if diff := cmp.Diff(c.want, all(t, db, c.filter)); diff != "" {
			t.Errorf("%+v: %s", c.filter, diff)
		}
	}
}

func TestCursorOfAnotherHistoryIsRefused(t *testing.T) {
	foreign, err := open(t, t.TempDir(), Options{}).End()
	check(t, err)
	if _, err := open(t, t.TempDir(), Options{}).Query(t.Context(), Filter{}, foreign, 1); !errors.Is(err, ErrCursor) {
		t.Fatal(err)
	}
}

func TestOldRecordsExpireAndReadersAreTold(t *testing.T) {
	db := open(t, t.TempDir(), Options{MaxAge: time.Hour})
	before, err := db.End()
	check(t, err)
	old := numbered(spark, 1, 3)
	old.Problems = []wire.Problem{{Reason: wire.Lost, Count: 1}}
	check(t, db.Ingest("node1", "", frame(1, 1, old)))
	check(t, db.expire(time.Now()))
	if got := all(t, db, Filter{}); len(got) != 3 {
		t.Fatalf("age must count from arrival, but got %v", got)
	}
	check(t, db.expire(time.Now().Add(2*time.Hour)))
	if problems, _ := db.Problems(Filter{}); len(problems)+len(db.Latest()) > 0 {
		t.Errorf("left over: %v, %v", problems, db.Latest())
	}
	check(t, db.Ingest("node1", "", frame(1, 2, numbered(spark, 4, 4))))
	if page, err := db.Query(t.Context(), Filter{Task: "0"}, before, 10); err != nil || page.Missed != 3 || len(page.Records) != 1 {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestHistoryKeepsToItsSize(t *testing.T) {
	const limit, batches = 1 << 20, 80
	dir := t.TempDir()
	db := open(t, dir, Options{MaxBytes: limit})
	for n := 1; n <= batches; n++ {
		noise := make([]byte, 50<<10)
		rand.Read(noise)
		c := wire.Chunk{Source: spark, Records: wire.Records(nil).Append(1, fields(n, "noise", string(noise)))}
		check(t, db.Ingest("node1", "", frame(1, uint64(n), c)))
	}
	info, err := os.Stat(filepath.Join(dir, "stats.db"))
	check(t, err)
	if got := all(t, db, Filter{}); info.Size() > 3*limit || len(got) < 10 || got[len(got)-1] != batches {
		t.Errorf("%d bytes hold %v", info.Size(), got)
	}
}

func TestNewerHistoryIsRefused(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{})
	check(t, db.bolt.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).SetSequence(version + 1) }))
	check(t, db.Close())
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "newer attrctl") {
		t.Fatal(err)
	}
}

func TestLatestValuesSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{})
	check(t, db.Ingest("node1", "", frame(1, 1, numbered(spark, 1, 3))))
	check(t, db.Close())
	if got := open(t, dir, Options{}).Latest(); len(got) != 1 || got[0].Value != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestSeriesAreLimitedForEachTask(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	noisy, quiet := wire.Chunk{Source: spark}, spark
	quiet.Task = "1"
	for n := range maxTaskSeries + 5 {
		noisy.Records = noisy.Records.Append(1, fields(n, "id", fmt.Sprint(n)))
	}
	check(t, db.Ingest("node1", "", frame(1, 1, noisy, numbered(quiet, 1, 1))))
	problems, err := db.Problems(Filter{})
	if n := len(db.Latest()); err != nil || n != maxTaskSeries+1 || len(problems) != 1 || problems[0].Count != 5 {
		t.Errorf("%d series; %+v, %v", n, problems, err)
	}
	if page, _ := db.Query(t.Context(), Filter{Task: "0"}, Start, 2000); len(page.Records) != maxTaskSeries+5 {
		t.Errorf("the history has %d records", len(page.Records))
	}
}
