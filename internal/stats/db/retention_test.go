package db

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// noise makes a record of n, with some bytes that do not compress.
func noise(source wire.Source, n, size int) wire.Chunk {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(text) // it cannot fail
	fields := wire.Fields(nil).AppendValue([]byte("n"), float64(n)).AppendLabel([]byte("msg"), text)
	return wire.Chunk{Source: source, Records: wire.Records(nil).Append(1, fields)}
}

func fileSize(t *testing.T, dir string) int64 {
	info, err := os.Stat(filepath.Join(dir, "stats.db"))
	if !errors.Is(err, os.ErrNotExist) {
		check(t, err)
		return info.Size()
	}
	return 0
}

func TestOldRecordsExpireAndReadersAreTold(t *testing.T) {
	db := open(t, t.TempDir(), Options{MaxAge: time.Hour})
	before, err := db.End()
	check(t, err)
	old := numbered(spark, 1, 3)
	old.Problems = []wire.Problem{{Reason: wire.Lost, Count: 1}}
	send(t, db, node1, old)
	check(t, db.tidy(t.Context(), time.Now().Add(time.Minute)))
	if got := all(t, db, Filter{}); len(got) != 3 {
		t.Fatalf("age must count from arrival, but got %v", got)
	}
	check(t, db.tidy(t.Context(), time.Now().Add(2*time.Hour)))
	check(t, db.view(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{chunkBucket, problemBucket, blockBucket, jobBucket, runBucket} {
			if k, _ := tx.Bucket(name).Cursor().First(); k != nil {
				t.Errorf("%s still has %x", name, k)
			}
		}
		return nil
	}))
	send(t, db, node1, numbered(spark, 4, 4))
	if page, err := db.Query(t.Context(), Query{Filter: Filter{Task: "0"}, After: before, Limit: 10}); err != nil || page.Missed != 3 || len(page.Records) != 1 {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestANoisyJobShortensOnlyItsOwnHistory(t *testing.T) {
	const limit, batches = 1 << 20, 80
	dir := t.TempDir()
	db := open(t, dir, Options{MaxBytes: limit})
	first, err := db.End()
	check(t, err)
	noisy := statstest.Task("noisy", "n")
	send(t, db, node1, statstest.News(noisy, wire.Run{Labels: map[string]string{"team": "a"}}))
	for n := 1; n <= batches; n++ {
		send(t, db, node1, numbered(spark, n, n), noise(noisy, n, 50<<10))
	}
	if got := all(t, db, Filter{Job: "noisy"}); fileSize(t, dir) > 3*limit || len(got) < 10 || got[len(got)-1] != batches {
		t.Errorf("%d bytes hold %v", fileSize(t, dir), got)
	}
	for job, overtaken := range map[string]bool{"etl": false, "noisy": true} {
		page, err := db.Query(t.Context(), Query{Filter: Filter{Job: job}, After: first, Limit: batches})
		if err != nil || (page.Missed > 0) != overtaken || (len(page.Records) < batches) != overtaken {
			t.Errorf("%s has %d records, and missed %d: %v", job, len(page.Records), page.Missed, err)
		}
	}
	if runs, err := db.Runs(t.Context(), RunQuery{Filter{Job: "noisy"}, 1}); err != nil || runs.Records[0].Run.Labels["team"] != "a" {
		t.Errorf("the labels went with the oldest records: %+v, %v", runs.Records[0].Run, err)
	}
}

func TestANoisyJobPushesOutOnlyItsOwnProblems(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	lost := []wire.Problem{{Reason: wire.Lost, Count: 1}}
	check(t, db.update(func(tx *bolt.Tx) error {
		err := putProblems(tx, stats.Origin{Task: "q", TaskName: "quiet"}, lost, epoch)
		for n := range maxProblems {
			err = errors.Join(err, putProblems(tx, stats.Origin{Task: fmt.Sprint(n), TaskName: "noisy"}, lost, epoch.Add(time.Second)))
		}
		return err
	}))
	check(t, db.expireProblems(epoch))
	if problems, err := db.Problems(t.Context(), Filter{}); err != nil || len(problems) != maxProblems || problems[maxProblems-1].Task != "q" {
		t.Errorf("%d problems, %v", len(problems), err)
	}
}

func TestTheHistoryLeavesRoomOnASmallDisk(t *testing.T) {
	const disk, batches = 40 << 20, 45 // on Windows the file doubles, and needs room for twice minLimit
	dir := t.TempDir()
	db := open(t, dir, Options{free: func(string) (int64, error) { return disk - fileSize(t, dir), nil }})
	for n := 1; n <= batches; n++ {
		request := frame(1, uint64(n), slices.Repeat([]wire.Chunk{noise(spark, n, 100<<10)}, 10)...)
		if db.Ingest(t.Context(), node1, request) != nil {
			check(t, db.Ingest(t.Context(), node1, request)) // as a node does
		}
	}
	if kept := 10*batches - db.Totals().Expired; fileSize(t, dir) > disk*9/10 || kept < 10*batches/3 {
		t.Errorf("%d bytes hold %d records", fileSize(t, dir), kept)
	}
}

func TestOnAFullDiskStatsWaitAndNoneIsLost(t *testing.T) {
	dir, free := t.TempDir(), int64(0)
	db := open(t, dir, Options{free: func(string) (int64, error) { return free, nil }})
	store := func(seq int) error {
		return db.Ingest(t.Context(), node1, frame(1, uint64(seq), noise(spark, seq, 200<<10)))
	}
	if err := store(1); !errors.Is(err, ErrNoRoom) || fileSize(t, dir) > 0 {
		t.Fatalf("before there is a file: %v", err)
	}
	free = 1 << 30
	check(t, db.open())
	check(t, store(1))
	free = 0
	check(t, db.tidy(t.Context(), time.Now().Add(time.Minute)))
	if err := store(2); !errors.Is(err, ErrNoRoom) {
		t.Fatalf("once others have filled the disk: %v", err)
	}
	free = 1 << 30
	if check(t, store(2)); !slices.Equal(all(t, db, Filter{}), []int{1, 2}) {
		t.Errorf("got %v", all(t, db, Filter{}))
	}
}
