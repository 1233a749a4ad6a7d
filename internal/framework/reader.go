package framework

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// readPeriod is the pause between two reads of an adapter.
	readPeriod = time.Second
	// maxAge is how long answers stand while the next read has not returned.
	maxAge = 15 * time.Second
)

// A Notifier is an adapter that asks its frameworks in the background.
type Notifier interface {
	// Changed has something when a Read would return news. It is always the same channel.
	Changed() <-chan struct{}
}

// A Reader keeps the adapters' reports fresh. A slow adapter holds up no other.
type Reader struct {
	adapters []Adapter
	publish  func(Reports)
	log      *slog.Logger
	// wake has a channel for each adapter.
	wake []chan struct{}

	// mu guards the following fields, and keeps the calls of publish in order.
	mu      sync.Mutex
	cluster *cluster.Snapshot
	latest  [][]Report // by adapter
	unread  map[int]bool
}

// NewReader returns a reader that hands all of the latest reports to publish after each read.
func NewReader(adapters []Adapter, publish func(Reports), log *slog.Logger) *Reader {
	r := &Reader{adapters: adapters, publish: publish, log: log, cluster: &cluster.Snapshot{}, latest: make([][]Report, len(adapters))}
	r.unread = map[int]bool{}
	for i := range adapters {
		r.wake, r.unread[i] = append(r.wake, make(chan struct{}, 1)), true
	}
	publish(Reports{Pending: len(adapters) > 0})
	return r
}

// Observe takes what the master shows, and has the adapters read at once if a framework has appeared.
func (r *Reader) Observe(c *cluster.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.cluster
	r.cluster = c
	for id := range c.Frameworks {
		if old.Frameworks[id] == nil {
			for _, wake := range r.wake {
				backoff.Notify(wake)
			}
			return
		}
	}
}

// Run reads until ctx ends.
func (r *Reader) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for i, adapter := range r.adapters {
		var news <-chan struct{}
		if n, ok := adapter.(Notifier); ok {
			news = n.Changed()
		}
		loops.Go(func() {
			for ctx.Err() == nil {
				r.read(ctx, i)
				select {
				case <-ctx.Done():
				case <-news:
				case <-r.wake[i]:
				case <-time.After(readPeriod):
				}
			}
		})
	}
	loops.Wait()
}

func (r *Reader) read(ctx context.Context, i int) {
	r.mu.Lock()
	c, old := r.cluster, r.latest[i]
	r.mu.Unlock()
	done := make(chan []Report)
	go func() { done <- r.adapters[i].Read(ctx, c) }()
	var reports []Report
	select {
	case reports = <-done:
	case <-time.After(maxAge):
		r.replace(i, expired(old))
		<-done // what it returns is too old as well
		return
	}
	if ctx.Err() == nil {
		r.replace(i, reports)
	}
}

func expired(reports []Report) []Report {
	reports = slices.Clone(reports)
	for i := range reports {
		reports[i].Answers, reports[i].Problem = nil, fmt.Sprintf("no answer for %s", maxAge)
	}
	return reports
}

func (r *Reader) replace(i int, reports []Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.latest[i]
	if len(old)+len(reports) == 0 && !r.unread[i] {
		return
	}
	delete(r.unread, i)
	for _, report := range reports {
		failing := func(was Report) bool { return was.Address == report.Address && was.Problem != "" }
		if report.Problem != "" && !slices.ContainsFunc(old, failing) {
			r.log.Warn("a framework does not answer", "kind", report.Kind, "address", report.Address, "error", report.Problem)
		}
	}
	r.latest[i] = reports
	all := NewReports(slices.Concat(r.latest...))
	all.Pending = len(r.unread) > 0
	r.publish(all)
}
