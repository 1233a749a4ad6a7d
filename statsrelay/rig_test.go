package statsrelay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A rig runs a relay on a fake clock, and plays its agent and its server. It
// starts with one running task, whose sandbox is the working directory.
type rig struct {
	*testing.T
	cfg  Config
	halt func() // nil while the relay is not running

	diskUsed atomic.Int64 // of 1 GiB
	written  time.Time
	frozen   bool // writes leave a file's modification time as it was

	mu           sync.Mutex
	tasks        []Task
	forgotten    []Task
	pool         string // the agent's attribute
	agentStarted time.Time
	agentDown    bool
	serverDown   bool
	loseAcks     int
	marks        map[uint64]uint64
	records      []received
	problems     []string
	lostBytes    uint64
	runs         []receivedRun
}

type received struct {
	wire.Source
	wire.Content
	pool string
}

type receivedRun struct {
	wire.Run
	task  string
	after int // so many records
}

func withRig(t *testing.T, glob string, test func(*rig)) {
	t.Helper()
	sandbox := t.TempDir()
	t.Chdir(sandbox)
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, marks: map[uint64]uint64{}}
		r.tasks = []Task{{ID: "t1", Name: "etl", FrameworkID: "f1", Framework: "spark", Sandbox: sandbox}}
		r.cfg = Config{Dir: t.TempDir(), Sources: []Source{{Sandbox: glob}}, Tasks: r, Sender: r, Log: slog.New(slog.DiscardHandler)}
		r.cfg.freeSpace = func(string) (int64, error) { return 1<<30 - r.diskUsed.Load(), nil }
		defer r.stop()
		test(r)
	})
}

// run lets the relay run for a while, starting it if need be.
func (r *rig) run(d time.Duration) {
	if r.halt == nil {
		ctx, cancel := context.WithCancel(r.Context())
		done := make(chan error)
		go func() { done <- Run(ctx, r.cfg) }()
		r.halt = func() {
			cancel()
			r.check(<-done)
		}
	}
	<-time.After(d)
	synctest.Wait()
	r.awaitDiskClock()
}

// awaitDiskClock returns once the file system's clock has moved on, as it
// would have in the time that the fake clock has skipped.
func (r *rig) awaitDiskClock() {
	now := func() time.Time {
		probe := filepath.Join(r.cfg.Dir, "probe")
		r.check(os.WriteFile(probe, []byte("x"), 0o644))
		info, err := os.Stat(probe)
		if err != nil {
			r.Fatal(err)
		}
		return info.ModTime()
	}
	for start := now(); !now().After(start); {
		runtime.Gosched()
	}
}

// stop is as good as a crash: the relay saves nothing on its way out.
func (r *rig) stop() {
	if r.halt != nil {
		r.halt()
		r.halt = nil
	}
}

func (r *rig) Tasks(_ context.Context, since time.Time) (Listing, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.agentDown {
		return Listing{}, errors.New("connection refused")
	}
	l := Listing{Tasks: slices.Clone(r.tasks), Attributes: map[string]string{"pool": r.pool}, Started: r.agentStarted}
	for _, t := range r.forgotten {
		if t.Started.After(since) {
			l.Forgotten = append(l.Forgotten, t)
		}
	}
	return l, nil
}

func (r *rig) Send(_ context.Context, request []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.serverDown {
		return errors.New("connection refused")
	}
	batches, err := wire.ParseRequest(request)
	r.check(err)
	for _, b := range batches {
		if b.Seq <= r.marks[b.Epoch] {
			continue
		}
		r.marks[b.Epoch] = b.Seq
		for _, c := range b.Chunks {
			pool, _ := c.Attributes.Get("pool")
			for _, fields := range c.Records.All() {
				r.records = append(r.records, received{c.Source, fields.Content(), pool})
			}
			if c.Run != nil {
				r.runs = append(r.runs, receivedRun{*c.Run, c.Source.Task, len(r.records)})
			}
			for _, p := range c.Problems {
				r.lostBytes += p.Bytes
				r.problems = append(r.problems, fmt.Sprintf("%s %s x%d: %s", c.Source.File, p.Reason, p.Count, p.Message))
			}
		}
	}
	if r.loseAcks--; r.loseAcks >= 0 {
		return errors.New("connection reset")
	}
	return nil
}

// set changes what the agent or the server does.
func (r *rig) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Error(err)
	}
}

func (r *rig) put(name, text string, flag int) {
	r.Helper()
	r.check(os.MkdirAll(filepath.Dir(name), 0o755))
	var before time.Time
	if info, err := os.Stat(name); err == nil {
		before = info.ModTime()
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	r.check(err)
	_, err = f.WriteString(text)
	r.check(errors.Join(err, f.Close()))
	// Real time hardly moves under the fake clock, so give each write a time of its own.
	if r.written = r.written.Add(time.Millisecond); r.written.Before(time.Now()) {
		r.written = time.Now()
	}
	if r.frozen {
		r.check(os.Chtimes(name, before, before))
	} else {
		r.check(os.Chtimes(name, r.written, r.written))
	}
}

func (r *rig) write(name, text string) { r.Helper(); r.put(name, text, os.O_TRUNC) }
func (r *rig) add(name, text string)   { r.Helper(); r.put(name, text, os.O_APPEND) }

func (r *rig) copy(from, to string) {
	r.Helper()
	data, err := os.ReadFile(from)
	r.check(err)
	r.write(to, string(data))
}

// lines gives a JSON line for each n from first to last.
func lines(first, last int) string {
	var b strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&b, "{\"n\":%d}\n", n)
	}
	return b.String()
}

func upTo(last int) (all []int) {
	for n := 1; n <= last; n++ {
		all = append(all, n)
	}
	return all
}

// got gives the n of each record that the server has.
func (r *rig) got() (all []int) {
	r.set(func() {
		for _, record := range r.records {
			all = append(all, int(record.Values["n"]))
		}
	})
	return all
}

func (r *rig) want(all ...int) {
	r.Helper()
	if got := r.got(); !slices.Equal(got, all) {
		r.Fatalf("records (-want +got):\n%s", cmp.Diff(all, got, cmpopts.EquateEmpty()))
	}
}

// wantProblems checks how each problem starts, in any order.
func (r *rig) wantProblems(starts ...string) {
	r.Helper()
	r.set(func() {
		slices.Sort(starts)
		if !slices.EqualFunc(slices.Sorted(slices.Values(r.problems)), starts, strings.HasPrefix) {
			r.Errorf("problems:\n%s\nwant:\n%s", strings.Join(r.problems, "\n"), strings.Join(starts, "\n"))
		}
	})
}

// wantOrigins checks each record's task and file, in any order.
func (r *rig) wantOrigins(want ...string) {
	r.Helper()
	var got []string
	r.set(func() {
		for _, record := range r.records {
			got = append(got, fmt.Sprintf("%s %s %v", record.Task, record.File, record.Values["n"]))
		}
	})
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
		r.Error(diff)
	}
}
