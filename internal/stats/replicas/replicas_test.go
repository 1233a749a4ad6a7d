package replicas

import (
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

var task = statstest.Task("etl", "0")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type replica struct {
	*db.DB
	peer *Peer
	down atomic.Bool
	// answers has, by the name of a read, what is sent in place of the real answer.
	answers sync.Map
}

func newReplica(t *testing.T) *replica {
	own, err := db.Open(t.TempDir(), db.Options{})
	check(t, err)
	r, routes := &replica{DB: own}, Handler(own)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.down.Load() || req.Header.Get("Authorization") != "Bearer reader" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if answer, ok := r.answers.Load(path.Base(req.URL.Path)); ok {
			_, _ = io.WriteString(w, answer.(string)) // the leader may stop reading
			return
		}
		routes.ServeHTTP(w, req)
	}))
	t.Cleanup(func() { web.Close(); own.Close() })
	r.peer = &Peer{URL: web.URL, Until: time.Now(), Transport: web.Client().Transport}
	return r
}

// failedOver has records 1 to 12 in batches of two, on three replicas, with a problem in each batch. Each leader
// but the last stored a batch that it could not acknowledge.
func failedOver(t *testing.T) (h Histories, a *replica) {
	a, b, c := newReplica(t), newReplica(t), newReplica(t)
	for _, turn := range []struct {
		leader   *replica
		from, to int
	}{{c, 1, 2}, {a, 2, 3}, {b, 3, 4}, {c, 4, 6}} {
		for seq := turn.from; seq <= turn.to; seq++ {
			chunk := statstest.Numbered(task, 2*seq-1, 2*seq)
			chunk.Problems = []wire.Problem{{Reason: wire.Unparsable, Count: 1, Bytes: 10}}
			check(t, turn.leader.Ingest(t.Context(), db.Sender{Node: "node1"}, statstest.Frame(7, uint64(seq), chunk)))
		}
		for last := time.Now().UnixNano(); time.Now().UnixNano() == last; { // some clocks are coarse
			time.Sleep(time.Millisecond)
		}
	}
	return Histories{Own: c.DB, Peers: []*Peer{a.peer, b.peer}}.As("Bearer reader"), a
}

// readAll pages as a client does, with a new reader for each page.
func readAll(t *testing.T, h Histories, f db.Filter, after string, limit int) (ns []int, ids []string, missing []Missing) {
	t.Helper()
	for page := (Page{Cursor: after, More: true}); page.More; missing = page.Missing {
		r, err := h.ReadAfter(f, page.Cursor)
		check(t, err)
		page, err = r.Next(t.Context(), limit)
		check(t, err)
		for _, record := range page.Records {
			ns, ids = append(ns, int(record.Values["n"])), append(ids, record.ID)
		}
	}
	return ns, ids, missing
}

var twelve = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}

func TestEachRecordComesOnceAndInOrderFromAnyCursor(t *testing.T) {
	h, _ := failedOver(t)
	for _, limit := range []int{1, 3, 100} {
		got, ids, missing := readAll(t, h, db.Filter{}, "", limit)
		if !slices.Equal(got, twelve) || missing != nil {
			t.Fatalf("%d at a time: %v, %v", limit, got, missing)
		}
		for i, id := range ids {
			if rest, _, _ := readAll(t, h, db.Filter{}, id, 5); !slices.Equal(rest, twelve[i+1:]) {
				t.Errorf("after %s, which is %d: %v", id, i+1, rest)
			}
		}
	}
	r, err := h.ReadAfter(db.Filter{}, "00000000-1")
	check(t, err)
	if _, err := r.Next(t.Context(), 1); !errors.Is(err, db.ErrCursor) {
		t.Errorf("a foreign cursor: %v", err)
	}
}

func TestAMissingReplicaIsNamedAndItsRecordsComeOnceItIsBack(t *testing.T) {
	h, a := failedOver(t)
	a.down.Store(true)
	r, err := h.ReadAfter(db.Filter{}, db.Start)
	check(t, err)
	page, err := r.Next(t.Context(), 100)
	if err != nil || len(page.Records) != 12 || page.Missing[0].Replica != a.peer.URL {
		t.Errorf("the others have its two batches as well, but got %+v, %v", page, err)
	}
	if _, missing, err := h.Problems(t.Context(), db.Filter{}); err != nil || len(missing) != 1 {
		t.Errorf("problems: %v, %v", missing, err)
	}
	if _, _, missing := readAll(t, h, db.Filter{Since: time.Now()}, "", 1); missing != nil {
		t.Errorf("it has nothing so recent, but got %v", missing)
	}
	a.down.Store(false)
	if got, _, missing := readAll(t, h, db.Filter{}, "", 100); !slices.Equal(got, twelve) || missing != nil {
		t.Errorf("got %v, %v", got, missing)
	}
}

func TestAStreamFromNowResumesWithNoOldRecords(t *testing.T) {
	h, _ := failedOver(t)
	r, err := h.ReadFromNow(t.Context(), db.Filter{})
	check(t, err)
	page, err := r.Next(t.Context(), 100)
	check(t, err)
	check(t, h.Own.Ingest(t.Context(), db.Sender{Node: "node1"}, statstest.Frame(7, 7, statstest.Numbered(task, 13, 13))))
	if got, _, _ := readAll(t, h, db.Filter{}, page.Cursor, 100); len(page.Records) > 0 || !slices.Equal(got, []int{13}) {
		t.Errorf("got %v, and then %v", page.Records, got)
	}
}

func TestRunsChartsAndJobsSpanTheReplicas(t *testing.T) {
	h, a := failedOver(t)
	other := statstest.Task("etl", "1")
	check(t, a.Ingest(t.Context(), db.Sender{Node: "node2"}, statstest.Frame(1, 1, statstest.News(other, wire.Run{}), statstest.At(other, 12, "n=100"))))
	check(t, h.Own.Ingest(t.Context(), db.Sender{Node: "node2"}, statstest.Frame(1, 2, statstest.News(other, wire.Run{Ended: statstest.Epoch, State: "TASK_FAILED"}))))

	runs, _, err := h.Runs(t.Context(), db.RunQuery{Limit: 10})
	if r := runs.Records; err != nil || len(r) != 2 || r[0].Values["n"] != 12 || r[1].Values["n"] != 100 || r[1].Run.State != "TASK_FAILED" {
		t.Errorf("runs: %+v, %v", r, err)
	}
	charts, _, err := h.Charts(t.Context(), db.ChartQuery{
		Filter: db.Filter{Job: "etl", Since: statstest.Epoch.Add(-138 * time.Second), Until: statstest.Epoch.Add(12 * time.Second)}, BySubcluster: true, Sum: true,
	})
	check(t, err)
	points := slices.DeleteFunc(charts.Charts[0].Lines[0].Points, func(v wire.Number) bool { return math.IsNaN(float64(v)) })
	if !slices.Equal(points, []wire.Number{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 112}) {
		t.Errorf("the chart has %v", points)
	}
	if jobs, _, err := h.Jobs(t.Context(), db.Filter{}); err != nil || len(jobs) != 1 || jobs[0].Writers != 2 {
		t.Errorf("jobs: %+v, %v", jobs, err)
	}
}

func hasTotals(t *testing.T, h Histories, records, problems uint64) {
	t.Helper()
	jobs, _, err := h.Jobs(t.Context(), db.Filter{})
	if err != nil || len(jobs) != 1 || jobs[0].Records != records || jobs[0].Problems["unparsable"] != problems {
		t.Errorf("jobs: %+v, %v", jobs, err)
	}
	all, _, err := h.Problems(t.Context(), db.Filter{Task: task.Task})
	if err != nil || len(all) != 1 || all[0].Count != problems || all[0].Bytes != 10*problems {
		t.Errorf("problems: %+v, %v", all, err)
	}
}

func TestABatchThatTwoReplicasStoredCountsOnce(t *testing.T) {
	h, a := failedOver(t)
	hasTotals(t, h, 12, 6)
	found, _, err := h.Newest(t.Context(), db.NewestQuery{Limit: 100})
	if records, _ := db.MergeNewest(found, 100); err != nil || len(records) != 12 {
		t.Errorf("the newest: %+v, %v", records, err)
	}
	a.down.Store(true) // the others have its two batches as well
	hasTotals(t, h, 12, 6)
}

func TestARequestThatEveryReplicaStoredCountsOnce(t *testing.T) {
	a, b, c := newReplica(t), newReplica(t), newReplica(t)
	var request []byte
	for i, leader := range []*replica{a, b, c} { // the node's spool grows meanwhile
		chunk := statstest.Numbered(task, i, i)
		chunk.Problems = []wire.Problem{{Reason: wire.Unparsable, Count: 1, Bytes: 10}}
		request = append(request, statstest.Frame(7, uint64(i+1), chunk)...)
		check(t, leader.Ingest(t.Context(), db.Sender{Node: "node1"}, request))
	}
	h := Histories{Own: c.DB, Peers: []*Peer{a.peer, b.peer}}.As("Bearer reader")
	hasTotals(t, h, 3, 3)
	check(t, c.Ingest(t.Context(), db.Sender{Node: "node1"}, statstest.Frame(7, 4, statstest.Numbered(task, 4, 4))))
	hasTotals(t, h, 4, 3)
}

func TestAReplicaWhoseAnswerIsTooLargeOrMalformedIsNamed(t *testing.T) {
	h, a := failedOver(t)
	for _, c := range []struct{ read, answer, want string }{
		{"contents", `{}`, "no cursor"},
		{"records", `<html>`, "malformed"},
		{"records", `{"records": [{"id": "a-1"}], "cursor": "a-1"}`, "0 times of arrival"},
		{"records", `{"records": [{"id": "b-1"}], "arrived": [1], "cursor": "a-1"}`, "not of one history"},
		{"records", `{"cursor": "a-1", "more": true}`, "has none"},
		{"tracks", `{"first": 9999}`, "step 9999"},
		{"tracks", `{"tracks": [null]}`, "does not list"},
		{"extent", strings.Repeat(" ", 2<<20) + "{}", "over 1 MiB"},
	} {
		a.answers.Clear()
		a.answers.Store(c.read, c.answer)
		got, _, missing := readAll(t, h, db.Filter{}, "", 100)
		charts, alsoMissing, err := h.Charts(t.Context(), db.ChartQuery{})
		check(t, err)
		if missing = append(missing, alsoMissing...); len(missing) != 1 || missing[0].Replica != a.peer.URL || !strings.Contains(missing[0].Error, c.want) {
			t.Errorf("%.60s: %+v", c.answer, missing)
		}
		if !slices.Contains(got, 12) || len(charts.Charts) != 1 {
			t.Errorf("%.60s: the others gave %v and %d charts", c.answer, got, len(charts.Charts))
		}
	}
}

func TestRecordsFromTheFutureComeFromEarlierLeadersToo(t *testing.T) {
	h, a := failedOver(t)
	ahead := wire.Chunk{Source: task, Records: statstest.Records(time.Now().Add(2*time.Hour).UnixNano(), "n=13")}
	check(t, a.Ingest(t.Context(), db.Sender{Node: "node2"}, statstest.Frame(1, 1, ahead)))
	if got, _, _ := readAll(t, h, db.Filter{Since: time.Now().Add(time.Hour)}, "", 100); !slices.Equal(got, []int{13}) {
		t.Errorf("got %v", got)
	}
}

func TestAReplicaThatIsNotAskedInTheClearIsNamed(t *testing.T) {
	h, a := failedOver(t)
	a.peer.NeedsTLS = true
	if _, _, missing := readAll(t, h, db.Filter{}, "", 100); len(missing) != 1 || missing[0].Replica != a.peer.URL {
		t.Errorf("got %+v", missing)
	}
}
