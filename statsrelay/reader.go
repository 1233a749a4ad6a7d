package statsrelay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/statsrelay/internal/follow"
	"github.com/attrctl/attrctl/statsrelay/internal/spool"
)

const (
	pollInterval = 500 * time.Millisecond
	// batchSize is the size of body at which a batch is closed early.
	batchSize = 1 << 20
	// burst is how much unused rate a directory may save up.
	burst = 4 * time.Second
	// Time spent on a directory counts against its rate too, at this many bytes a
	// second, so that neither costly text nor huge directories can take a whole core.
	bytesPerBusySecond = 10 << 20
)

// A reader polls every directory in turn and fills the spool. One goroutine does
// all reading, so stats never take more than one core.
type reader struct {
	cfg          Config
	queue        *spool.Spool
	shared       *follow.Shared
	sandboxRules []follow.Rule

	listed  chan []Task
	queued  chan struct{}
	damaged atomic.Uint64 // batches that the sender had to drop

	tasks  []Task
	scopes map[string]*scope
	awake  []*scope // in the order of their turns
	full   bool
	warned time.Time
	swept  time.Time

	// What the next commit writes.
	body  []byte
	dirty map[string]*scope // nil for one that is forgotten
}

func newReader(cfg Config, queue *spool.Spool) (*reader, error) {
	r := &reader{
		cfg: cfg, queue: queue,
		shared: &follow.Shared{MaxFiles: cfg.Limits.Files, MaxFileSize: cfg.Limits.FileMB << 20},
		listed: make(chan []Task), queued: make(chan struct{}, 1),
		scopes: map[string]*scope{}, dirty: map[string]*scope{},
	}
	hostRules := map[string][]follow.Rule{}
	for i, s := range cfg.Sources {
		root, rule, err := s.rule()
		switch {
		case err != nil:
			return nil, fmt.Errorf("stats entry %d: %w", i+1, err)
		case root == "":
			r.sandboxRules = append(r.sandboxRules, rule)
		default:
			hostRules[root] = append(hostRules[root], rule)
		}
	}
	for root := range hostRules {
		r.scopes[root] = &scope{key: root, directory: follow.Directory{Shared: r.shared, Root: root}}
	}
	if err := queue.States(r.restore); err != nil {
		return nil, fmt.Errorf("stats spool in %s: %w", cfg.Dir, err)
	}
	for root, rules := range hostRules {
		r.scopes[root].directory.Configure(rules, false)
		r.wake(r.scopes[root])
	}
	return r, nil
}

func (r *reader) run(ctx context.Context) error {
	defer func() {
		for _, s := range r.awake {
			s.directory.Close()
		}
	}()
	trouble := backoff.Backoff{Log: r.cfg.Log, What: "stats: cannot write the spool; will keep trying"}
	timer := time.NewTimer(0)
	defer timer.Stop()
	var err error
	for {
		select {
		case <-ctx.Done():
			return nil
		case tasks := <-r.listed:
			if r.tasks != nil && slices.EqualFunc(tasks, r.tasks, sameTask) {
				continue
			}
			if err := r.setTasks(tasks); err != nil {
				return fmt.Errorf("stats spool in %s: %w", r.cfg.Dir, err)
			}
		case <-timer.C:
		}
		// After a failed commit nothing more is read, and the same one is tried again.
		wait := pollInterval
		if err == nil && r.hasRoom() {
			wait = r.poll(ctx)
		}
		err = r.commit()
		trouble.Note(ctx, err)
		timer.Reset(wait)
	}
}

// poll gives directories their turns until a batch is full or there is no more to
// read, and says how long to wait before doing so again.
func (r *reader) poll(ctx context.Context) time.Duration {
	start := time.Now()
	enough := func() bool { return len(r.body) >= batchSize || time.Since(start) > pollInterval || ctx.Err() != nil }
	var behind []*scope
	for i, s := range r.awake {
		if enough() {
			r.awake = slices.Concat(r.awake[i:], r.awake[:i])
			return 0
		}
		if r.turn(s) {
			behind = append(behind, s)
		}
	}
	for ; len(behind) > 0; behind = behind[1:] {
		if enough() {
			return 0
		}
		if r.turn(behind[0]) {
			behind = append(behind, behind[0])
		}
	}
	r.retire(start)
	return pollInterval
}

// turn polls one directory if its rate allows, and reports whether it could go on at once.
func (r *reader) turn(s *scope) bool {
	now := time.Now()
	if now.Before(s.paidUntil) {
		return false
	}
	result := s.directory.Poll(now, r.body)
	if r.body = result.Body; result.Changed {
		r.dirty[s.key] = s
	}
	r.charge(s, now, max(float64(result.Cost), time.Since(now).Seconds()*bytesPerBusySecond))
	return result.More
}

// charge makes a directory wait until its rate has paid for so many bytes.
func (r *reader) charge(s *scope, now time.Time, bytes float64) {
	if earliest := now.Add(-burst); s.paidUntil.Before(earliest) {
		s.paidUntil = earliest
	}
	s.paidUntil = s.paidUntil.Add(time.Duration(bytes / float64(r.cfg.Limits.RateKB<<10) * float64(time.Second)))
}

// hasRoom reports whether the spool can take more. Unread lines are safest in their files.
func (r *reader) hasRoom() bool {
	was := r.full
	r.full = r.queue.Size() >= r.cfg.Limits.SpoolMB<<20
	if r.full && !was && time.Since(r.warned) > time.Minute {
		r.warned = time.Now()
		const message = "the spool is full, so reading waits for the server; lines stay in their files, but versions of rewritten files are missed; see stats_limits.spool_mb"
		r.cfg.Log.Warn("stats: " + message)
		r.note(wire.Problem{Reason: wire.Limit, Count: 1, Message: message})
	}
	return !r.full
}

// note holds a problem of the spool's own for the next batch.
func (r *reader) note(p wire.Problem) {
	r.body = wire.Chunk{Source: wire.Source{File: r.cfg.Dir}, Problems: []wire.Problem{p}}.Append(r.body)
}

func (r *reader) commit() error {
	if n := r.damaged.Swap(0); n > 0 {
		r.note(wire.Problem{Reason: wire.Lost, Count: n, Message: "a batch in the spool failed its checksum; check the node's disk"})
	}
	if len(r.body)+len(r.dirty) == 0 {
		return nil
	}
	states := make(map[string][]byte, len(r.dirty))
	for key, s := range r.dirty {
		var err error
		if states[key] = nil; s != nil {
			states[key], err = json.Marshal(s.saved())
			r.charge(s, time.Now(), float64(len(states[key])/4)) // many tables with wide headers cost much to save
		}
		if err != nil {
			return err
		}
	}
	if err := r.queue.Commit(r.body, states); err != nil {
		return err
	}
	r.body = r.body[:0]
	clear(r.dirty)
	backoff.Notify(r.queued)
	return nil
}
