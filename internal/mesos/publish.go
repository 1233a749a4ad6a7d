package mesos

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// coalescing is the least time between two snapshots, unless a call is waiting for one.
const coalescing = 100 * time.Millisecond

// A publisher hands snapshots over from one goroutine, so that they are in order
// and no lock is held meanwhile.
type publisher struct {
	// edits counts changes to the picture.
	edits           atomic.Uint64
	pending, urgent chan struct{}
	latest          atomic.Pointer[publication]
	stopped         chan struct{}
}

// A publication is a snapshot that has been handed over.
type publication struct {
	edits      uint64
	superseded chan struct{}
}

func (p *publisher) init() {
	p.pending, p.urgent, p.stopped = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
	p.latest.Store(&publication{superseded: make(chan struct{})})
}

// notify notes a change to the picture.
func (p *publisher) notify() {
	p.edits.Add(1)
	backoff.Notify(p.pending)
}

// flush returns once every change so far has been published, or none will be.
func (p *publisher) flush(ctx context.Context) {
	wanted := p.edits.Load()
	for latest := p.latest.Load(); latest.edits < wanted; latest = p.latest.Load() {
		backoff.Notify(p.urgent)
		select {
		case <-latest.superseded:
		case <-p.stopped:
			return
		case <-ctx.Done():
			return
		}
	}
}

// run publishes after each change, until ctx ends.
func (p *publisher) run(ctx context.Context, snapshot func() *cluster.Snapshot, publish func(*cluster.Snapshot)) {
	defer close(p.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.pending:
		}
		next := &publication{edits: p.edits.Load(), superseded: make(chan struct{})}
		publish(snapshot())
		close(p.latest.Swap(next).superseded)
		backoff.Sleep(ctx, coalescing, p.urgent)
	}
}
