// Package statsrelay finds the files that jobs write their figures to, reads
// them as they change, and delivers each record to a server once, through
// crashes and outages. Files are found by glob in tasks' sandboxes, by a task's
// stats.path label, and by glob on the host.
package statsrelay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/diskspace"
	"github.com/attrctl/attrctl/statsrelay/internal/spool"
)

// A Sender delivers a request to the server, and returns nil only once the
// server has stored it. After an error, the request is sent again.
type Sender interface {
	Send(ctx context.Context, request []byte) error
}

// Config is what Run needs.
type Config struct {
	// Dir holds the spool.
	Dir     string
	Sources []Source
	Limits  Limits
	// Tasks may be nil if only files on the host are wanted.
	Tasks  TaskLister
	Sender Sender
	// Log is slog's default if nil.
	Log *slog.Logger

	freeSpace func(dir string) (int64, error) // diskspace.Free if nil
}

const (
	listInterval = time.Second
	listTimeout  = 10 * time.Second
	sendTimeout  = time.Minute
	// firstLookBack is how far back a new spool looks for tasks that the agent has forgotten.
	firstLookBack = 24 * time.Hour
)

// Run relays stats until ctx ends. It returns an error only if it cannot start,
// or its spool is damaged. It does not panic, and can be called again.
func Run(ctx context.Context, cfg Config) error {
	return contain(cfg.Dir, func() error { return run(ctx, cfg) })()
}

// contain turns a panic into an error, so that stats cannot end the process that
// changes the node. bbolt panics on a damaged page, and faults on a cut file.
func contain(dir string, work func() error) func() error {
	return func() (err error) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("stats failed: %v; if the spool in %s is damaged, move it away, and files will be sent again from their start\n%s", cause, dir, debug.Stack())
			}
		}()
		return work()
	}
}

func run(ctx context.Context, cfg Config) (err error) {
	if err := cfg.Limits.Check(); err != nil {
		return fmt.Errorf("stats limits: %w", err)
	}
	cfg.Limits, cfg.Log = cfg.Limits.orDefaults(), cmp.Or(cfg.Log, slog.Default())
	if cfg.freeSpace == nil {
		cfg.freeSpace = diskspace.Free
	}
	queue, err := spool.Open(cfg.Dir)
	if err != nil {
		return fmt.Errorf("stats spool: %w", err)
	}
	defer func() { err = errors.Join(err, queue.Close()) }()
	r, err := newReader(cfg, queue)
	if err != nil {
		return err
	}
	since := cmp.Or(r.agent.Listed, time.Now().Add(-firstLookBack))
	g, ctx := errgroup.WithContext(ctx)
	g.Go(contain(cfg.Dir, func() error { return r.run(ctx) }))
	g.Go(contain(cfg.Dir, func() error { r.send(ctx); return nil }))
	if cfg.Tasks != nil {
		g.Go(contain(cfg.Dir, func() error { r.list(ctx, since); return nil }))
	}
	return g.Wait()
}

type listing struct {
	Listing
	asked time.Time
}

func (l listing) attributes() wire.Attributes {
	if l.Attributes == nil {
		return ""
	}
	return wire.NewAttributes(l.Attributes)
}

// list runs apart from reading, so that an agent that hangs holds up no file.
func (r *reader) list(ctx context.Context, since time.Time) {
	trouble := backoff.Backoff{Log: r.cfg.Log, What: "stats: cannot list tasks; will keep trying"}
	for ; ctx.Err() == nil; backoff.Sleep(ctx, listInterval, nil) {
		call, cancel := context.WithTimeout(ctx, listTimeout)
		asked := time.Now()
		tasks, err := r.cfg.Tasks.Tasks(call, since)
		cancel()
		if trouble.Note(ctx, err); err == nil {
			select {
			case r.listed <- listing{tasks, asked}:
				since = asked
			case <-ctx.Done():
			}
		}
	}
}
