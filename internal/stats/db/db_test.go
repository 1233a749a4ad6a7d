package db

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats/statstest"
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
	epoch, spark        = statstest.Epoch, statstest.Task("etl", "0")
	node1               = Sender{Node: "node1"}
	at, numbered, frame = statstest.At, statstest.Numbered, statstest.Frame
)

// send stores chunks as the next batch of a node.
func send(t testing.TB, db *DB, from Sender, chunks ...wire.Chunk) {
	t.Helper()
	check(t, db.Ingest(t.Context(), from, frame(rand.Uint64(), 1, chunks...)))
}

// indexAll does not wait for the newest stretch to be due.
func indexAll(t testing.TB, db *DB) {
	t.Helper()
	check(t, db.index(t.Context(), time.Now().Add(time.Minute)))
}

// bothWays runs a check before the index has the newest chunks, and after.
func bothWays(t *testing.T, db *DB, run func(*testing.T)) {
	t.Run("from the log", run)
	indexAll(t, db)
	t.Run("from the index", run)
}

// all pages through a query, two records at a time.
func all(t *testing.T, db *DB, f Filter) (ns []int) {
	t.Helper()
	for page := (Page{More: true}); page.More; {
		var err error
		page, err = db.Query(t.Context(), Query{Filter: f, After: page.Cursor, Limit: 2})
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
	check(t, db.Ingest(t.Context(), node1, frame(7, 1, first)))
	check(t, db.Close())

	db = open(t, dir, Options{})
	check(t, db.Ingest(t.Context(), node1, append(frame(7, 1, first), frame(7, 2, numbered(spark, 3, 3))...)))
	check(t, db.Ingest(t.Context(), node1, frame(8, 1, numbered(spark, 4, 4)))) // its spool was wiped
	check(t, db.Ingest(t.Context(), node1, frame(7, 2, numbered(spark, 3, 3)))) // a straggler
	check(t, db.Ingest(t.Context(), Sender{Node: "node2"}, frame(7, 1, numbered(spark, 5, 5))))
	if diff := cmp.Diff([]int{1, 2, 3, 4, 5}, all(t, db, Filter{})); diff != "" {
		t.Error(diff)
	}
	if problems, err := db.Problems(t.Context(), Filter{Task: "0"}); err != nil || len(problems) != 1 || problems[0].Count != 3 {
		t.Errorf("got %+v, %v", problems, err)
	}
}

func TestCursorOfAnotherHistoryIsRefused(t *testing.T) {
	foreign, err := open(t, t.TempDir(), Options{}).End()
	check(t, err)
	if _, err := open(t, t.TempDir(), Options{}).Query(t.Context(), Query{After: foreign, Limit: 1}); !errors.Is(err, ErrCursor) {
		t.Fatal(err)
	}
}

func TestTheFirstFormatIsIndexedAndReadLikeAnyOther(t *testing.T) {
	dir, origin := t.TempDir(), node1.origin(wire.Chunk{Source: spark})
	file, err := bolt.Open(filepath.Join(dir, "stats.db"), 0o600, nil)
	check(t, err)
	check(t, file.Update(func(tx *bolt.Tx) error {
		meta, _ := tx.CreateBucket(metaBucket)
		log, _ := tx.CreateBucket(chunkBucket)
		marks, _ := tx.CreateBucket(markBucket)
		_, err := tx.CreateBucket([]byte("tasks"))
		head := slices.Concat(key(3), key(uint64(time.Now().UnixNano())), key(uint64(epoch.Add(3*time.Second).UnixNano())), sourceOf(origin))
		return errors.Join(err, meta.SetSequence(1), log.SetSequence(3), log.Put(key(3), wire.Compress(head, numbered(spark, 1, 3).Records)),
			marks.Put([]byte("node1"), []byte(`[{"epoch": 7, "seq": 5}]`)))
	}))
	check(t, file.Close())

	db := open(t, dir, Options{})
	check(t, db.Ingest(t.Context(), node1, append(frame(7, 5, numbered(spark, 3, 3)), frame(7, 6, numbered(spark, 4, 4))...)))
	bothWays(t, db, func(t *testing.T) {
		whole, early := all(t, db, Filter{Job: "etl"}), all(t, db, Filter{Task: "0", Until: epoch.Add(2 * time.Second)})
		if chart := lastTen(etlCharts(t, db, ChartQuery{})); !slices.Equal(whole, []int{1, 2, 3, 4}) || !slices.Equal(early, []int{1, 2}) || chart[0] != "0 123444...." {
			t.Errorf("got %v, %v and %v", whole, early, chart)
		}
	})
}

func TestNewerHistoryIsRefused(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{})
	check(t, db.update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).SetSequence(version + 1) }))
	check(t, db.Close())
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "newer attrctl") {
		t.Fatal(err)
	}
}

func TestLatestValuesSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{})
	check(t, db.Ingest(t.Context(), node1, frame(1, 1, numbered(spark, 1, 3))))
	check(t, db.Close())
	if got := open(t, dir, Options{}).Latest(); len(got) != 1 || got[0].Value != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestFilters(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	other := wire.Source{FrameworkID: "f2", Framework: "flink", Task: "0", TaskName: "sink", File: "s.csv"}
	send(t, db, Sender{Node: "node1", Subcluster: "batch"}, numbered(spark, 1, 3), numbered(wire.Source{File: "/h.csv"}, 4, 4))
	send(t, db, Sender{Node: "node2"}, statstest.News(other, wire.Run{}), numbered(other, 5, 6))
	indexAll(t, db)
	send(t, db, Sender{Node: "node3"}, numbered(statstest.Task("app 1", "1"), 7, 7), numbered(statstest.Task("app 10", "10"), 8, 8))
	bothWays(t, db, func(t *testing.T) {
		for _, c := range []struct {
			filter Filter
			want   []int
		}{
			{Filter{Task: "0"}, []int{1, 2, 3, 5, 6}},
			{Filter{Task: "0", Framework: "flink"}, []int{5, 6}},
			{Filter{Framework: "f2"}, []int{5, 6}},
			{Filter{TaskName: "sink"}, []int{5, 6}},
			{Filter{Job: "app"}, []int{7, 8}},
			{Filter{Node: "node2"}, []int{5, 6}},
			{Filter{Subcluster: "batch"}, []int{1, 2, 3, 4}},
			{Filter{File: "/h.csv"}, []int{4}},
			{Filter{Job: "/h.csv"}, []int{4}},
			{Filter{Node: "node1", Since: epoch.Add(3 * time.Second)}, []int{3, 4}},
			{Filter{Task: "0", Since: epoch.Add(2 * time.Second), Until: epoch.Add(5 * time.Second)}, []int{2, 3, 5}},
			{Filter{Task: "1", Since: epoch.AddDate(-1000, 0, 0), Until: epoch.AddDate(1000, 0, 0)}, []int{7}},
			{Filter{Task: "2"}, nil},
		} {
			if diff := cmp.Diff(c.want, all(t, db, c.filter)); diff != "" {
				t.Errorf("%+v: %s", c.filter, diff)
			}
		}
	})
}

func TestTheIndexFindsWhatTheLogHasInItsOrder(t *testing.T) {
	db, random := open(t, t.TempDir(), Options{}), rand.New(rand.NewPCG(1, 2))
	var want []int
	for n := 0; n < 12*lookUpAtOnce; {
		var chunks []wire.Chunk
		for range random.IntN(2*lookUpAtOnce) + 1 {
			n++
			source := statstest.Task(fmt.Sprint("job", random.IntN(3)/2), fmt.Sprint(random.IntN(2)))
			if chunks = append(chunks, numbered(source, n, n)); source.Task == "1" {
				want = append(want, n)
			}
		}
		indexAll(t, db)
		send(t, db, node1, chunks...)
	}
	page, err := db.Query(t.Context(), Query{Filter: Filter{Task: "1"}, Limit: len(want)})
	if err != nil || page.More || !slices.EqualFunc(want, page.Records, func(n int, r Record) bool { return r.Values["n"] == wire.Number(n) }) {
		t.Errorf("got %d of %d records, %v", len(page.Records), len(want), err)
	}
}

func TestABacklogIsFiledUnderTheSubclusterInWhichItsTaskRan(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	inEtl, free, unknown := numbered(spark, 1, 1), numbered(spark, 2, 2), numbered(spark, 3, 3)
	inEtl.Attributes, free.Attributes = wire.NewAttributes(map[string]string{"pool": "etl"}), wire.NewAttributes(nil)
	send(t, db, Sender{Node: "node1", Key: "pool", Subcluster: "web"}, inEtl, free, unknown)
	if etl, web := all(t, db, Filter{Subcluster: "etl"}), all(t, db, Filter{Subcluster: "web"}); !slices.Equal(etl, []int{1}) || !slices.Equal(web, []int{3}) {
		t.Errorf("etl has %v, and web %v", etl, web)
	}
}

func TestNodesThatSendAtOnceAreEachStoredOnce(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	var wg sync.WaitGroup
	for n := range 100 {
		wg.Go(func() {
			if err := db.Ingest(t.Context(), Sender{Node: fmt.Sprint(n / 2)}, frame(1, 1, numbered(spark, n/2, n/2))); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got, totals := all(t, db, Filter{}), db.Totals(); len(got) != 50 || totals.Records != 50 || totals.RepeatedBatches != 50 {
		t.Errorf("%d records; %+v", len(got), totals)
	}
}

func TestAnEndedTasksSeriesLastForOneMoreScrape(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	send(t, db, node1, numbered(spark, 1, 1), statstest.News(spark, wire.Run{Ended: epoch}), numbered(statstest.Task("etl", "1"), 2, 2))
	before := db.Latest()
	db.forgetStale(time.Now().Add(afterEnd + time.Second))
	if after := db.Latest(); len(before) != 2 || len(after) != 1 || after[0].Value != 2 {
		t.Errorf("%v, and then %v", before, after)
	}
}

func TestProblemsAreCountedForThePeriodAskedFor(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	const minutes = 24 * 60
	check(t, db.update(func(tx *bolt.Tx) (err error) {
		for minute := range minutes {
			err = errors.Join(err, putProblems(tx, node1.origin(wire.Chunk{Source: spark}),
				[]wire.Problem{{Reason: wire.Unparsable, Count: 10}}, epoch.Add(time.Duration(minute)*time.Minute)))
		}
		return err
	}))
	for _, c := range []struct{ from, to, within int }{{0, minutes - 1, 0}, {minutes - 5, minutes - 1, 0}, {minutes - 60, minutes - 1, 10}, {100, 400, 20}} {
		f := Filter{Since: epoch.Add(time.Duration(c.from) * time.Minute), Until: epoch.Add(time.Duration(c.to) * time.Minute)}
		problems, err := db.Problems(t.Context(), f)
		check(t, err)
		if want, got := 10*(c.to-c.from+1), int(problems[0].Count); max(got-want, want-got) > c.within || problems[0].Last.After(f.Until) {
			t.Errorf("%+v: got %+v, want %d", c, problems, want)
		}
	}
	if problems, err := db.Problems(t.Context(), Filter{Until: epoch.Add(-time.Second)}); err != nil || len(problems) > 0 {
		t.Errorf("before any: %v, %v", problems, err)
	}
}
