// Package uplink is a node's end of its link to attrctl. It holds a long poll
// open for the node's work, and repeats the node's news until it is acknowledged.
// No method but Run waits for the network.
package uplink

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// A Link that is never run takes news, and has no work.
type Link struct {
	log              *slog.Logger
	newWork, newNews chan struct{}
	// sending keeps an older report from overtaking a newer one.
	sending sync.Mutex

	mu        sync.Mutex
	work      *api.Work
	connected bool
	// latest is what a server that knows nothing of the node is to be told.
	latest api.Report
	outbox api.Report
}

// New returns a link that has not heard from its server.
func New(log *slog.Logger) *Link {
	return &Link{log: log, newWork: make(chan struct{}, 1), newNews: make(chan struct{}, 1)}
}

// A Peer is the node, as its link needs it.
type Peer struct {
	Client *api.Client
	// Enrol is called first unless Enrolled, and whenever the server does not know the node.
	Enrol    func(context.Context) error
	Enrolled bool
	// Preview is called once for each plan that the server asks for, in a
	// goroutine of its own.
	Preview func(context.Context, api.Preview)
}

// Run keeps the link up until ctx ends.
func (l *Link) Run(ctx context.Context, p Peer) {
	var reports sync.WaitGroup
	reports.Go(func() { l.reportLoop(ctx, p.Client) })
	l.pollLoop(ctx, p)
	reports.Wait()
}

// Work returns nil until the server has been heard from.
func (l *Link) Work() *api.Work {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.work
}

// Woken has something after each answer to a poll.
func (l *Link) Woken() <-chan struct{} { return l.newWork }

// Connected reports whether the server answered the latest poll.
func (l *Link) Connected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.connected
}

func (l *Link) pollLoop(ctx context.Context, p Peer) {
	retry := backoff.Backoff{Log: l.log, What: "ask attrctl for work"}
	revision, enrolled := "", p.Enrolled
	asked := map[string]bool{}
	for ctx.Err() == nil {
		if !enrolled {
			enrolled = retry.After(ctx, p.Enrol(ctx))
			continue
		}
		work, err := p.Client.Work(ctx, revision)
		l.take(work, err)
		if !retry.After(ctx, err) {
			revision, enrolled = "", api.StatusOf(err) != http.StatusUnauthorized
			continue
		}
		revision = work.Revision
		backoff.Notify(l.newWork)
		if work.NeedStatus {
			// Between two polls the connection is free. A whole fleet does this at
			// once after a failover, and so costs the server one handshake a node.
			_ = l.send(ctx, p.Client) // the report loop tries again
		}
		backoff.Notify(l.newNews)

		open := map[string]bool{}
		for _, preview := range work.Previews {
			if open[preview.ID] = true; !asked[preview.ID] {
				go p.Preview(ctx, preview)
			}
		}
		asked = open
	}
}

// take notes the outcome of a poll.
func (l *Link) take(work api.Work, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.connected = err == nil; !l.connected {
		return
	}
	if l.work = &work; work.NeedStatus {
		l.outbox.Status, l.outbox.GrantID, l.outbox.Progress = l.latest.Status, l.latest.GrantID, l.latest.Progress
	}
}
