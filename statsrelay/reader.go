package statsrelay

import (
	"context"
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
	// batchSize is the size of body at which a batch is closed early.
	batchSize = 1 << 20
	// A change writes its journal to the spool's disk. With less than diskReserve free
	// the spool holds one batch at a time, and with less than diskFloor it is not written.
	diskReserve = 64 << 20
	diskFloor   = 4 << 20
)

// A reader polls every directory in turn and fills the spool. One goroutine does
// all reading, so stats never take more than one core.
type reader struct {
	cfg          Config
	queue        *spool.Spool
	shared       *follow.Shared
	sandboxRules []follow.Rule

	listed  chan listing
	queued  chan struct{}
	damaged atomic.Uint64 // batches that the sender had to drop

	agent     savedAgent
	tasks     []Task
	scopes    map[string]*scope
	awake     []*scope // in the order of their turns
	nextRound time.Time
	cpu       allowance
	paused    string // why nothing is read
	warned    time.Time
	swept     time.Time

	// What the next commit writes.
	body         []byte
	dirty        map[string]*scope // nil for one that is forgotten
	agentChanged bool
}

func newReader(cfg Config, queue *spool.Spool) (*reader, error) {
	r := &reader{
		cfg: cfg, queue: queue,
		shared: &follow.Shared{MaxFiles: cfg.Limits.Files, MaxFileSize: cfg.Limits.FileMB << 20},
		listed: make(chan listing), queued: make(chan struct{}, 1),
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
	if err := r.restore(); err != nil {
		return nil, fmt.Errorf("stats spool in %s: %w", cfg.Dir, err)
	}
	for root, rules := range hostRules {
		saved, _, err := r.load(root)
		if err != nil {
			return nil, fmt.Errorf("stats spool in %s: %w", cfg.Dir, err)
		}
		s := r.addScope(root, follow.Directory{State: saved.State, Root: root})
		s.directory.Configure(rules, false)
		r.wake(s)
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
		case l := <-r.listed:
			if r.tasks != nil && len(l.Forgotten) == 0 && l.attributes() == r.agent.Attributes && slices.EqualFunc(l.Tasks, r.tasks, sameTask) {
				continue
			}
			if err := r.setListing(l); err != nil {
				return fmt.Errorf("stats spool in %s: %w", r.cfg.Dir, err)
			}
		case <-timer.C:
		}
		// After a failed commit nothing more is read, and the same one is tried again.
		r.checkRoom(err)
		wait := r.poll(ctx)
		if err = r.commit(); err != nil {
			wait = pollInterval
		}
		trouble.Note(ctx, err)
		timer.Reset(wait)
	}
}

// poll gives directories their turns until a batch is full or there is no more to
// read, and says how long to wait before doing so again.
func (r *reader) poll(ctx context.Context) time.Duration {
	start := time.Now()
	newRound := !start.Before(r.nextRound)
	if newRound {
		r.nextRound = start.Add(pollInterval)
	}
	room := batchSize
	if r.paused != "" {
		room *= 3 // for problems, after a batch that could not be written
	}
	var queue []*scope
	for _, s := range r.awake {
		if s.due = s.due || newRound || start.Before(s.busyUntil); s.due {
			queue = append(queue, s)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if len(r.body) >= room || time.Since(start) > pollInterval || ctx.Err() != nil {
			i := slices.Index(r.awake, s)
			r.awake = slices.Concat(r.awake[i:], r.awake[:i])
			return 0
		}
		if s.due = r.turn(s); s.due {
			queue = append(queue, s)
		}
	}
	r.retire(start)
	if slices.ContainsFunc(r.awake, func(s *scope) bool { return start.Before(s.busyUntil) }) {
		return busyInterval
	}
	return time.Until(r.nextRound)
}

// turn polls one directory, and reports whether it could go on at once.
func (r *reader) turn(s *scope) bool {
	now := time.Now()
	var result follow.Result
	if r.mayRead(s, now) {
		result = s.directory.Poll(now)
		r.charge(s, now, result.Cost)
	} else if !now.Before(s.lookAfter) {
		result = s.directory.Look(now)
		s.lookAfter = now.Add(20 * time.Since(now))
	}
	if result.Changed {
		r.dirty[s.key] = s
	}
	if result.Busy {
		s.busyUntil = now.Add(busyFor)
	}
	return result.More
}

// checkRoom pauses reading while the spool can take no more. Unread lines are safest in their files.
func (r *reader) checkRoom(commitErr error) {
	var cause string
	switch size := r.queue.Size(); {
	case size >= r.cfg.Limits.SpoolMB<<20:
		cause = "the spool is full (see stats_limits.spool_mb), so reading waits for the server"
	case commitErr != nil:
		cause = fmt.Sprintf("the spool cannot be written (%v), so reading waits", commitErr)
	case size > 0 && r.freeSpace() < diskReserve:
		cause = fmt.Sprintf("the spool's disk has under %d MiB free, so reading waits for the server", diskReserve>>20)
	}
	if cause != "" && cause != r.paused && time.Since(r.warned) > time.Minute {
		r.warned = time.Now()
		message := cause + "; lines stay in their files, but versions of rewritten files are missed"
		r.cfg.Log.Warn("stats: " + message)
		r.note(wire.Problem{Reason: wire.Limit, Count: 1, Message: message})
	}
	r.paused = cause
}

// freeSpace takes a disk that does not say how full it is to have room: a write will tell.
func (r *reader) freeSpace() int64 {
	free, err := r.cfg.freeSpace(r.cfg.Dir)
	if err != nil {
		return diskReserve
	}
	return free
}

// note holds a problem of the spool's own for the next batch.
func (r *reader) note(p wire.Problem) {
	r.body = wire.Chunk{Source: wire.Source{File: r.cfg.Dir}, Attributes: r.agent.Attributes, Problems: []wire.Problem{p}}.Append(r.body)
}

func (r *reader) commit() error {
	if n := r.damaged.Swap(0); n > 0 {
		r.note(wire.Problem{Reason: wire.Lost, Count: n, Message: "a batch in the spool failed its checksum; check the node's disk"})
	}
	if len(r.body)+len(r.dirty) == 0 && !r.agentChanged {
		return nil
	}
	if r.freeSpace() < diskFloor {
		return fmt.Errorf("its disk has under %d MiB free", diskFloor>>20)
	}
	states, err := r.changedStates()
	if err == nil {
		err = r.queue.Commit(r.body, states)
	}
	if err != nil {
		return err
	}
	for key, s := range r.dirty {
		if s != nil {
			s.directory.State.Saved()
			r.charge(s, time.Now(), int64(len(states[key])/4)) // many tables with wide headers cost much to save
		}
	}
	r.body, r.agentChanged = r.body[:0], false
	clear(r.dirty)
	backoff.Notify(r.queued)
	return nil
}
