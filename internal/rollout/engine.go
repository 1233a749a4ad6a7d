// Package rollout holds what each node should be, and decides when each may
// change. An operation becomes a grant on one node after another; the nodes do
// the work, and reach the Mesos master only through their grants.
//
// All state is in memory, and changes under one lock. What must outlive the
// process is committed to the store before memory shows it.
package rollout

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/backoff"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/restart"
)

// Config is what an engine needs.
type Config struct {
	Store  store.Store
	Master restart.Master
	Log    *slog.Logger
	// Budget applies to operations that name none.
	Budget fleet.Budget
	// ReplacementWait is how long an eviction waits for the tasks of the one
	// before to run again. Zero means two minutes.
	ReplacementWait time.Duration
	// NodeExpiry is how long a node may be away before it is forgotten. Zero means for ever.
	NodeExpiry time.Duration
	// SubclusterKey is the attribute that names a node's sub-cluster, if not the
	// default. Allocator sets the quotas and weights of sub-clusters' roles.
	SubclusterKey string
	Allocator     Allocator
}

// An Engine drives operations. Its methods may be called at once.
type Engine struct {
	Config
	started time.Time
	wake    chan struct{}
	workers sync.WaitGroup

	// These have locks of their own.
	credentials credentials
	commons     commons

	mu      lock
	stopped bool
	clock   int64 // the latest revision
	meta    metaRecord
	nodes   map[string]*node
	agents  map[string]*node // by agent ID
	holders map[*node]bool   // of grants that stand
	tended  map[*node]bool   // those that may need upkeep
	index   fleet.Index[*node]
	ops     map[string]*operation
	history []*operation // by Order
	awaited map[job]stake
	events  eventLog

	subclusters subclusters

	named   map[string]tokenRecord
	claims  chan struct{} // has a slot for each check at the master
	changes changeMetrics
}

// New loads an engine from its store.
func New(c Config) (*Engine, error) {
	c.ReplacementWait = cmp.Or(c.ReplacementWait, 2*time.Minute)
	e := &Engine{
		Config: c, started: time.Now(), wake: make(chan struct{}, 1),
		// Revisions stay ahead of those that clients got before a restart.
		clock:       time.Now().UnixMicro(),
		credentials: credentials{byHash: map[string]credential{}},
		nodes:       map[string]*node{}, agents: map[string]*node{}, index: fleet.Index[*node]{},
		ops: map[string]*operation{}, awaited: map[job]stake{}, holders: map[*node]bool{}, tended: map[*node]bool{},
		named: map[string]tokenRecord{}, claims: make(chan struct{}, claimWidth), changes: newChangeMetrics(),
	}
	if err := e.initSubclusters(); err != nil {
		return nil, err
	}
	if err := e.load(); err != nil {
		return nil, err
	}
	e.events.floor = e.clock
	return e, nil
}

// maxRest bounds the pause between two rounds of the scheduler.
const maxRest = 20 * time.Millisecond

// Run drives operations until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	defer e.workers.Wait()
	defer e.stop()
	e.workers.Go(func() { e.expire(ctx) })
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for {
		tick := false
		select {
		case <-ctx.Done():
			return
		case <-e.wake:
		case <-ticker.C:
			tick = true
		}
		e.mu.Lock()
		began := time.Now()
		err := e.schedule(ctx)
		took := time.Since(began)
		if tick && err == nil {
			e.upkeep(ctx)
			err = cmp.Or(e.reconcile(ctx), e.prune(), e.archive(), e.packNext())
		}
		e.mu.Unlock()
		if err != nil {
			e.Log.Error("operations are held up", "error", err)
		}
		// In a large rollout every report asks for a round. They get their turn at
		// the lock in between, and the next round deals with all of them.
		time.Sleep(min(6*took, maxRest))
	}
}

// poke has the scheduler look again soon.
func (e *Engine) poke() { backoff.Notify(e.wake) }

func (e *Engine) nextRevision() int64 {
	e.clock++
	return e.clock
}
