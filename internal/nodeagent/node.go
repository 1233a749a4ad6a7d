// Package nodeagent is nodeagent's loop. It asks attrctl what the node should do, has
// package restart do it, and reports back. It opens no port to the network.
//
// Its loops share one Node: one makes changes, one watches the agent and its
// files, and others keep up the link, the facts and the stats. None waits for
// another, so a change that has stopped the agent ends without the network.
package nodeagent

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent/uplink"
	"github.com/attrctl/attrctl/restart"
)

// A Node is a running nodeagent.
type Node struct {
	config Config
	host   *restart.Host
	log    *slog.Logger
	// A host with no server has a master, and no client or credential.
	master     change.Master
	client     *api.Client
	credential credential

	uplink *uplink.Link

	// looking keeps an older status from overtaking a newer one.
	looking sync.Mutex
	status  []byte // the latest status, encoded

	mu sync.Mutex
	// watched is when the watch loop last came round.
	watched  time.Time
	outcomes map[change.Outcome]int
}

// New checks all of the config that can be checked without the network.
func New(c Config, log *slog.Logger) (*Node, error) {
	n := &Node{config: c, log: log, uplink: uplink.New(log), watched: time.Now()}
	// A counter that first shows at 1 hides that rise from an alert.
	n.outcomes = map[change.Outcome]int{change.Applied: 0, change.RolledBack: 0, change.Failed: 0}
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
	n.uplink.Facts(n.gatherFacts())
	var loops sync.WaitGroup
	loops.Go(func() { n.changeLoop(ctx) })
	loops.Go(func() { n.watchLoop(ctx) })
	if n.client != nil {
		peer := uplink.Peer{Client: n.client, Enrol: n.enrol, Enrolled: n.credential.Name != "", Preview: n.preview}
		loops.Go(func() { n.uplink.Run(ctx, peer) })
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

func (n *Node) preview(ctx context.Context, p api.Preview) {
	answer := change.Result{ID: p.ID}
	if change, err := n.host.Preview(ctx, p.Target, p.Policy, n.client.Master(p.ID)); err != nil {
		answer.Error = err.Error()
	} else {
		answer.Change = &change
	}
	n.uplink.Answer(answer)
}
