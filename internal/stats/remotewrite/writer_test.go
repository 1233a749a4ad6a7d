package remotewrite

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// submessages gives the content of each field of a message that has this number.
func submessages(message []byte, want protowire.Number) (found [][]byte) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if content, _ := protowire.ConsumeBytes(message[1:]); number == want {
			found = append(found, content)
		}
		message = message[size:]
	}
	return found
}

// describe gives "task: value@milliseconds since epoch" for each sample of a request.
func describe(t *testing.T, r *http.Request) (samples []string) {
	packed, _ := io.ReadAll(r.Body)
	request, err := snappy.Decode(nil, packed)
	if err != nil {
		t.Error(err)
	}
	for _, series := range submessages(request, 1) {
		labels := map[string]string{}
		for _, l := range submessages(series, 1) {
			labels[string(submessages(l, 1)[0])] = string(submessages(l, 2)[0])
		}
		for _, s := range submessages(series, 2) {
			bits, _ := protowire.ConsumeFixed64(s[1:])
			millis, _ := protowire.ConsumeVarint(s[10:])
			value := fmt.Sprint(math.Float64frombits(bits))
			if bits == staleBits {
				value = "stale"
			}
			samples = append(samples, fmt.Sprintf("%s{%s} %s@%d", labels["__name__"], labels["task"]+labels["status"], value, int64(millis)-epoch.UnixMilli()))
		}
	}
	return samples
}

var (
	epoch, spark = statstest.Epoch, statstest.Task("etl", "0")
	numbered     = statstest.Numbered
)

// A rig is a history, and a receiver that keeps the samples that it accepts.
type rig struct {
	*testing.T
	*db.DB
	dir, url string
	seq      uint64
	got      []string
}

func newRig(t *testing.T, status func(samples []string) int) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		samples := describe(t, req)
		if code := status(samples); code != http.StatusOK {
			w.WriteHeader(code)
		} else {
			r.got = append(r.got, samples...)
		}
	}))
	t.Cleanup(receiver.Close)
	r.url = receiver.URL
	r.restart()
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) check(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) restart() {
	var err error
	if r.DB != nil {
		r.check(r.Close())
	}
	r.DB, err = db.Open(r.dir, db.Options{})
	r.check(err)
}

func (r *rig) send(chunks ...wire.Chunk) {
	r.seq++
	r.check(r.Ingest(r.Context(), db.Sender{Node: "node1"}, statstest.Frame(1, r.seq, chunks...)))
}

// writes runs a new writer until it has caught up.
func (r *rig) writes(want ...string) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	r.got = nil
	w := New(r.DB, r.url, slog.New(slog.DiscardHandler))
	for more := true; more; {
		var err error
		more, err = w.step(ctx, epoch.Add(time.Minute))
		r.check(err)
	}
	if diff := cmp.Diff(want, r.got); diff != "" {
		r.Error(diff)
	}
}

func TestRemoteWriteOutlastsAnOutageAndARestart(t *testing.T) {
	var calls atomic.Int32
	r := newRig(t, func([]string) int {
		if calls.Add(1) == 1 {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	r.send(numbered(spark, 1, 2))
	r.writes("stats_n{0} 1@1000", "stats_n{0} 2@2000")
	r.send(numbered(spark, 2, 3), numbered(spark, 3, 3))
	r.restart()
	r.writes("stats_n{0} 2@2001", "stats_n{0} 3@3000", "stats_n{0} 3@3001")
}

func TestASeriesIsMarkedStaleWhenItsTextChangesOrItsTaskEnds(t *testing.T) {
	r := newRig(t, func([]string) int { return http.StatusOK })
	r.send(statstest.At(spark, 1, "n=1 status=running"), statstest.At(spark, 2, "n=2 status=done"))
	r.writes("stats_n{0running} 1@1000", "stats_n{0running} stale@2000", "stats_n{0done} 2@2000")
	r.restart()
	r.send(statstest.News(spark, wire.Run{Ended: epoch}))
	r.writes("stats_n{0done} stale@2001")
}

func TestOneJobsBadSamplesCostNoOtherItsOwn(t *testing.T) {
	r := newRig(t, func(samples []string) int {
		if strings.Contains(strings.Join(samples, ""), "{old}") {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	r.send(numbered(wire.Source{Task: "old"}, 1, 2), numbered(spark, 1, 1), numbered(wire.Source{Task: "future"}, 9000, 9002))
	r.writes("stats_n{0} 1@1000")
	for task, want := range map[string]uint64{"old": 2, "future": 3} {
		if problems, err := r.Problems(t.Context(), db.Filter{Task: task}); err != nil || len(problems) != 1 || problems[0].Count != want {
			t.Errorf("%s: got %+v, %v", task, problems, err)
		}
	}
}
