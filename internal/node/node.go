// Package node is nodeagent's loop. It asks attrctl what the node should do, has
// package restart do it, and reports back. It opens no port to the network.
//
// Four loops share one Node: one polls for work, one makes changes, one watches
// the agent and its files, and one sends reports. None waits for another, so a
// change that has stopped the agent ends without the network.
package node

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// A Node is a running nodeagent.
type Node struct {
	config Config
	host   *restart.Host
	log    *slog.Logger
	// A host with no server has a master, and no client or credential.
	master     restart.Master
	client     *api.Client
	credential credential

	newWork, newReport chan struct{}
	// looking keeps an older status from overtaking a newer one.
	looking sync.Mutex

	mu     sync.Mutex
	work   *api.Work // nil until the server has been heard from
	status []byte    // the latest status, encoded
	latest api.Report
	outbox api.Report
	facts  api.Facts
	// watched is when the watch loop last came round.
	watched   time.Time
	connected bool
	outcomes  map[restart.Outcome]int
}

// New checks all of the config that can be checked without the network.
func New(c Config, log *slog.Logger) (*Node, error) {
	n := &Node{config: c, log: log, newWork: make(chan struct{}, 1), newReport: make(chan struct{}, 1), watched: time.Now()}
	// A counter that first shows at 1 hides that rise from an alert.
	n.outcomes = map[restart.Outcome]int{restart.Applied: 0, restart.RolledBack: 0, restart.Failed: 0}
	var err error
	if n.host, err = c.Host(); err != nil {
		return nil, err
	}
	if len(c.Server) == 0 {
		n.master, err = c.directMaster()
		return n, err
	}
	if n.credential, err = c.ensureCredential(); err != nil {
		return nil, err
	}
	n.client, err = c.client(n.credential)
	return n, err
}

// Run works until ctx ends. If the agent is stopped at that moment, it first
// starts it again.
func (n *Node) Run(ctx context.Context) {
	n.facts = n.gatherFacts() // or a first report could say that there are none
	var loops sync.WaitGroup
	loops.Go(func() { n.changeLoop(ctx) })
	loops.Go(func() { n.watchLoop(ctx) })
	if n.client != nil {
		loops.Go(func() { n.pollLoop(ctx) })
		loops.Go(func() { n.reportLoop(ctx) })
		loops.Go(func() { n.factsLoop(ctx) })
		loops.Go(func() { n.statsLoop(ctx) })
	}
	if n.config.MetricsListen != "" {
		loops.Go(func() { n.metricsLoop(ctx) })
	}
	loops.Wait()
}

// Alive reports whether the loops still turn. An agent or a server that does
// not answer only slows them, since every call has a time limit.
func (n *Node) Alive() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Since(n.watched) < 3*time.Minute
}

func (n *Node) pollLoop(ctx context.Context) {
	retry := backoff{log: n.log, what: "ask attrctl for work"}
	revision, enrolled := "", n.credential.Name != ""
	asked := map[string]bool{}
	for ctx.Err() == nil {
		if !enrolled {
			enrolled = retry.after(ctx, n.enrol(ctx))
			continue
		}
		work, err := n.client.Work(ctx, revision)
		n.mu.Lock()
		n.connected = err == nil
		n.mu.Unlock()
		if !retry.after(ctx, err) {
			// A server that has restarted has to be told everything again.
			revision, enrolled = "", api.StatusOf(err) != http.StatusUnauthorized
			continue
		}
		revision = work.Revision
		n.mu.Lock()
		n.work = &work
		if work.NeedStatus {
			n.outbox.Status, n.outbox.GrantID, n.outbox.Progress = n.latest.Status, n.latest.GrantID, n.latest.Progress
		}
		n.mu.Unlock()
		nudge(n.newWork)
		nudge(n.newReport)

		open := map[string]bool{}
		for _, p := range work.Previews {
			if open[p.ID] = true; !asked[p.ID] {
				go n.preview(ctx, p)
			}
		}
		asked = open
	}
}

func (n *Node) preview(ctx context.Context, p api.Preview) {
	answer := restart.Result{ID: p.ID}
	if change, err := n.host.Preview(ctx, p.Target, p.Policy, n.client.Master("")); err != nil {
		answer.Error = err.Error()
	} else {
		answer.Change = &change
	}
	n.post(func(r *api.Report) { r.Previews = append(r.Previews, answer) })
}

// nudge wakes the loop that waits on c.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sleep returns after d, or when wake or ctx has something.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}
