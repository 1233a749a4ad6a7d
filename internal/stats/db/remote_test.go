package db

import (
	"context"
	"fmt"
	"io"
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
			samples = append(samples, fmt.Sprintf("%s{%s} %v@%d", labels["__name__"], labels["task"], math.Float64frombits(bits), int64(millis)-epoch.UnixMilli()))
		}
	}
	return samples
}

// writeAll runs remote write until it has caught up.
func writeAll(t *testing.T, db *DB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for w := newRemoteWriter(db); ; {
		r, err := w.next(epoch)
		if check(t, err); r.last == 0 {
			return
		}
		check(t, w.deliver(ctx, r))
	}
}

func TestRemoteWriteOutlastsAnOutageAndARestart(t *testing.T) {
	var calls atomic.Int32
	var got []string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		got = append(got, describe(t, r)...)
	}))
	defer receiver.Close()
	dir, opts := t.TempDir(), Options{RemoteWrite: receiver.URL}
	db := open(t, dir, opts)
	check(t, db.Ingest("node1", "", frame(1, 1, numbered(spark, 1, 2))))
	writeAll(t, db)
	check(t, db.Ingest("node1", "", frame(1, 2, numbered(spark, 3, 3), numbered(spark, 3, 3))))
	check(t, db.Close())
	writeAll(t, open(t, dir, opts))
	if diff := cmp.Diff([]string{"stats_n{0} 1@1000", "stats_n{0} 2@2000", "stats_n{0} 3@3000", "stats_n{0} 3@3001"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOneJobsBadSamplesCostNoOtherItsOwn(t *testing.T) {
	var got []string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if samples := describe(t, r); strings.Contains(strings.Join(samples, ""), "{old}") {
			http.Error(w, "out of bounds", http.StatusBadRequest)
		} else {
			got = append(got, samples...)
		}
	}))
	defer receiver.Close()
	db := open(t, t.TempDir(), Options{RemoteWrite: receiver.URL})
	check(t, db.Ingest("node1", "", frame(1, 1,
		numbered(wire.Source{Task: "old"}, 1, 2), numbered(spark, 1, 1), numbered(wire.Source{Task: "future"}, 9000, 9002))))
	writeAll(t, db)
	if diff := cmp.Diff([]string{"stats_n{0} 1@1000"}, got); diff != "" {
		t.Error(diff)
	}
	for task, want := range map[string]uint64{"old": 2, "future": 3} {
		if problems, err := db.Problems(Filter{Task: task}); err != nil || len(problems) != 1 || problems[0].Count != want {
			t.Errorf("%s: got %+v, %v", task, problems, err)
		}
	}
}
