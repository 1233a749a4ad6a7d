package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/replicas"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

type server struct {
	*testing.T
	db  *db.DB
	url string
	seq uint64
}

func start(t *testing.T) *server {
	own, err := db.Open(t.TempDir(), db.Options{})
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	Routes{
		Histories: replicas.Histories{Own: own},
		Sender:    func(context.Context) db.Sender { return db.Sender{Node: "node1", Subcluster: "batch"} },
		LiveTasks: func() db.LiveTasks { return nil },
	}.Register(humago.New(mux, huma.DefaultConfig("test", "1")))
	web := httptest.NewServer(mux)
	t.Cleanup(func() { web.Close(); own.Close() })
	return &server{T: t, db: own, url: web.URL}
}

func (s *server) open(method, path string, body []byte, lastEventID string) (int, io.Reader) {
	s.Helper()
	req, _ := http.NewRequestWithContext(s.Context(), method, s.url+path, bytes.NewReader(body))
	req.Header.Set("Last-Event-ID", lastEventID)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { resp.Body.Close() })
	return resp.StatusCode, resp.Body
}

func (s *server) call(method, path string, body []byte) (int, string) {
	s.Helper()
	status, r := s.open(method, path, body, "")
	text, _ := io.ReadAll(r)
	return status, string(text)
}

func (s *server) send(task string, records ...wire.Fields) {
	s.Helper()
	c := wire.Chunk{Source: wire.Source{Task: task, File: "s"}, Problems: []wire.Problem{{Reason: wire.Lost, Count: 1}}}
	for _, fields := range records {
		c.Records = c.Records.Append(1772618400e9, fields)
	}
	s.seq++
	if status, text := s.call(http.MethodPost, wire.Path, wire.Frame(1, s.seq, c.Append(nil))); status != http.StatusNoContent {
		s.Fatal(status, text)
	}
}

func value(name string, v float64) wire.Fields {
	return wire.Fields(nil).AppendValue([]byte(name), v)
}

func TestRecordsArePaged(t *testing.T) {
	s := start(t)
	s.send("a", value("n", 1), value("n", math.NaN()))
	s.send("b", value("n", 3))
	var page StatsPage
	if _, text := s.call(http.MethodGet, "/v1/stats?task=a&limit=1", nil); json.Unmarshal([]byte(text), &page) != nil || page.Next == "" {
		t.Fatal(text)
	}
	_, text := s.call(http.MethodGet, "/v1/stats?task=a&limit=1&after="+page.Next, nil)
	const want = `"time":"2026-03-04T10:00:00Z","node":"node1","subcluster":"batch","framework":"","framework_id":"",` +
		`"task":"a","task_name":"","file":"s","job":"a","values":{"n":null},"labels":{}}],"next":""}`
	if !strings.Contains(text, want) {
		t.Error(text)
	}
	if _, text := s.call(http.MethodGet, "/v1/stats/problems?task=b", nil); strings.Count(text, `"reason":"lost","count":1`) != 1 {
		t.Error(text)
	}
}

func TestBadRequestsSayWhy(t *testing.T) {
	s := start(t)
	for _, c := range []struct{ method, path, body, want string }{
		{http.MethodGet, "/v1/stats?since=yesterday", "", "such as 15m"},
		{http.MethodGet, "/v1/stats?until=2026-02-30", "", "such as 2026-03-04"},
		{http.MethodGet, "/v1/stats?since=1h&until=1d", "", "is before since"},
		{http.MethodGet, "/v1/stats?last=true&after=12", "", "takes no after"},
		{http.MethodGet, "/v1/stats?after=12", "", "unknown cursor"},
		{http.MethodGet, "/v1/stats/stream?after=12", "", "unknown cursor"},
		{http.MethodPost, wire.Path, "nonsense", "damaged"},
		{http.MethodPost, wire.Path, "AST\x09", "upgrade attrctl"},
	} {
		if status, text := s.call(c.method, c.path, []byte(c.body)); status != http.StatusBadRequest || !strings.Contains(text, c.want) {
			t.Errorf("%s: %d %s", c.path, status, text)
		}
	}
}

func TestTimesAreDurationsDatesOrTimes(t *testing.T) {
	now := time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"15m": "03-04 09:45", "1d": "03-03 10:00", "1d12h": "03-02 22:00", "0.5d": "03-03 22:00", "2026-03-01": "03-01 00:00",
		"2026-03-01 08:30": "03-01 08:30", "2026-03-01T08:30:00": "03-01 08:30", "2026-03-01T08:30:00.5+02:00": "03-01 06:30",
		"-1d": "", "d": "", "1..d": "", "999999d": "", "03/01/2026": "",
	} {
		if got, err := parseTime("since", text, now); (err != nil) != (want == "") || err == nil && got.UTC().Format("01-02 15:04") != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

// nextEvent gives an event's id, and the n of its record if it has one.
func nextEvent(t *testing.T, events *bufio.Scanner) (id string, n wire.Number) {
	t.Helper()
	for events.Scan() && events.Text() != "" {
		var record db.Record
		if field, text, _ := strings.Cut(events.Text(), ": "); field == "id" {
			id = text
		} else if err := json.Unmarshal([]byte(text), &record); err != nil {
			t.Fatal(err)
		}
		n = record.Values["n"]
	}
	return id, n
}

func TestStreamResumesWhereItLeftOff(t *testing.T) {
	s := start(t)
	s.send("a", value("n", 1))
	stream := func(lastEventID string) *bufio.Scanner {
		_, body := s.open(http.MethodGet, "/v1/stats/stream?task=a", nil, lastEventID)
		return bufio.NewScanner(body)
	}
	live := stream("")
	opening, _ := nextEvent(t, live)
	s.send("b", value("n", 9))
	s.send("a", value("n", 2), value("n", 3))
	second, n := nextEvent(t, live)
	if n != 2 {
		t.Fatalf("a new stream began with %v", n)
	}
	for id, want := range map[string]wire.Number{db.Start: 1, opening: 2, second: 3} {
		if _, n := nextEvent(t, stream(id)); n != want {
			t.Errorf("after %s came %v, want %v", id, n, want)
		}
	}
}

func TestLongLabelsDoNotMultiplyInAScrape(t *testing.T) {
	s := start(t)
	record := wire.Fields(nil).AppendLabel([]byte("long"), bytes.Repeat([]byte(`"`), 2000))
	for n := range 1000 {
		record = record.AppendValue(fmt.Append(nil, "v", n), 1)
	}
	s.send("a", record)
	registry := prometheus.NewRegistry()
	registry.MustRegister(Collector{DB: s.db})
	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	if text := scrape.Body.String(); len(text) > 1<<20 || len(text) < 1<<19 || !strings.Contains(text, `problems_total{reason="series"} 7`) {
		t.Errorf("%d bytes, from %.900s", len(text), text)
	}
}

func TestNoNamesThatAJobChoosesSpoilTheScrape(t *testing.T) {
	s := start(t)
	label := func(f wire.Fields, name, text string) wire.Fields {
		return f.AppendLabel([]byte(name), []byte(text))
	}
	s.send("a", value("io.read", 1), label(value("io_read", 2), "empty", ""),
		label(label(label(label(value("n", 3), "node", "other"), "__name__", "up"), "9 é", "\xff\"\n"), "node", "twice"))
	const want = `# HELP stats_io_read The latest value that a job wrote.
# TYPE stats_io_read untyped
stats_io_read{file="s",node="node1",subcluster="batch",task="a"} 1
stats_io_read{file="s",node="node1",stats_field="io_read",subcluster="batch",task="a"} 2
# HELP stats_n The latest value that a job wrote.
# TYPE stats_n untyped
stats_n{exported_9___="�\"\n",exported___name__="up",exported_node="other",exported_node_2="twice",file="s",node="node1",subcluster="batch",task="a"} 3
`
	registry := prometheus.NewRegistry()
	registry.MustRegister(Collector{DB: s.db})
	if err := testutil.GatherAndCompare(registry, strings.NewReader(want), "stats_io_read", "stats_n"); err != nil {
		t.Error(err)
	}
}
