// Package control wires the control plane together, and runs its loops. It holds what
// each node should be, and decides when each may change.
//
// Requests come in through ops, nodes through nodes, and reads through query. The
// controllers (scheduler, subcluster, upkeep and mover) act on what those have stored. All
// of them meet only in state, which has the one lock and the one commit.
package control

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/history"
	"github.com/attrctl/attrctl/internal/control/mover"
	"github.com/attrctl/attrctl/internal/control/nodes"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/scheduler"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/control/upkeep"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// period is the pause between two passes of a controller.
const period = 500 * time.Millisecond

// Master is all that the control plane asks of Mesos.
type Master interface {
	nodes.Master
	subcluster.Allocator
	// Watch publishes the cluster each time that it changes, until ctx ends.
	Watch(ctx context.Context, publish func(*cluster.Snapshot))
}

// Config is what a control plane needs.
type Config struct {
	Store  store.Store
	Master Master
	// Adapters ask frameworks about their work.
	Adapters []framework.Adapter
	Log      *slog.Logger
	// Budget applies to operations that name none.
	Budget fleet.Budget
	// ReplacementWait is how long an eviction waits for the tasks of the one
	// before to run again. Zero means two minutes.
	ReplacementWait time.Duration
	// NodeExpiry is how long a node may be away before it is forgotten. Zero means for ever.
	NodeExpiry time.Duration
	// SubclusterKey is the attribute that names a node's sub-cluster, if not the default.
	SubclusterKey string
	// Takeover gives nodes longer to find this server than a restart does: those that
	// were polling a paused leader learn of it only when their poll is overdue.
	Takeover bool
}

// Check returns what New would find wrong with c, whatever its store holds.
func (c Config) Check() error {
	if c.SubclusterKey != "" && !fleet.IsWord(c.SubclusterKey) {
		return fmt.Errorf("the sub-cluster key is %q; want letters, digits and . _ -", c.SubclusterKey)
	}
	return nil
}

// A Plane is the control plane of one server, or of one term as leader. Its
// services may be called at once.
type Plane struct {
	Ops         *ops.Service
	Nodes       *nodes.Service
	Query       *query.Service
	Subclusters *subcluster.Controller
	History     history.Recorder

	config    Config
	state     *state.State
	scheduler *scheduler.Scheduler
	upkeep    *upkeep.Controller
	mover     *mover.Controller
}

// New loads a control plane from its store.
func New(c Config) (*Plane, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	c.ReplacementWait = cmp.Or(c.ReplacementWait, 2*time.Minute)
	stateConfig := state.Config{Store: c.Store, Log: c.Log, SubclusterKey: c.SubclusterKey, ReplacementWait: c.ReplacementWait}
	if c.Takeover {
		stateConfig.ExtraStartup = api.PollPeriod
	}
	s, err := state.Open(stateConfig)
	if err != nil {
		return nil, err
	}
	if err := checkKey(s.Snapshot()); err != nil {
		return nil, err
	}
	p := &Plane{config: c, state: s, Ops: ops.New(s), Query: query.New(s), Subclusters: subcluster.NewController(s)}
	p.upkeep = upkeep.New(s, c.Master, c.Log)
	p.scheduler = scheduler.New(s, p.upkeep, c.Log, c.Budget)
	p.mover = mover.New(s, c.Log)
	p.Nodes = nodes.New(s, c.Master, p.scheduler, p.upkeep, p.mover, c.Log)
	return p, nil
}

// checkKey refuses a key that would restart every member, with no plan shown to anyone.
func checkKey(v *state.View) error {
	for name, c := range v.Subclusters() {
		if c.Key != v.SubclusterKey() {
			return fmt.Errorf("sub-cluster %q uses the attribute %q; "+
				"start with --subcluster-key %[2]s, or delete the sub-clusters before changing the key", name, c.Key)
		}
	}
	return nil
}

// Identify looks a token up, and returns a context that ends if it is revoked.
// Only hashes are kept, so the time that the look-up takes tells nothing of a token.
func (p *Plane) Identify(token string) (_ auth.Identity, valid context.Context, ok bool) {
	return p.state.Identify(api.HashToken(token))
}

// Collectors return the control plane's metrics.
func (p *Plane) Collectors() []prometheus.Collector {
	return append(p.Nodes.Collectors(), prometheus.CollectorFunc(p.Query.Collect))
}

// Run runs the controllers until ctx ends.
func (p *Plane) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	frameworks := framework.NewReader(p.config.Adapters, p.state.ObserveFrameworks, p.config.Log)
	loops.Go(func() { frameworks.Run(ctx) })
	loops.Go(func() {
		p.config.Master.Watch(ctx, func(c *cluster.Snapshot) {
			p.state.ObserveCluster(c)
			frameworks.Observe(c)
		})
	})
	loops.Go(func() { p.scheduler.Run(ctx) })
	loops.Go(func() { p.expire(ctx) })
	loops.Go(func() { repeat(ctx, history.Period, history.Period, p.recordHistory) })
	for _, pass := range []func(){
		func() { p.warn(ctx, "reconcile sub-clusters", p.Subclusters.Reconcile()) },
		func() { p.warn(ctx, "quota and weight", p.Subclusters.SyncQuotas(ctx, p.config.Master)) },
		func() { p.warn(ctx, "move tasks", p.mover.Reconcile(ctx)) },
		func() { p.warn(ctx, "trim the history", p.state.Write((*state.Tx).TrimHistory)) },
		// These passes overlap, so that a slow call for one node holds up no other.
		func() { loops.Go(func() { p.warn(ctx, "upkeep", p.upkeep.Reconcile(ctx)) }) },
	} {
		loops.Go(func() { repeat(ctx, period, period, pass) })
	}
}

func (p *Plane) recordHistory() {
	p.History.Record(time.Now(), subcluster.NewSnapshot(p.state.Snapshot()).Samples())
}

func (p *Plane) expire(ctx context.Context) {
	if expiry := p.config.NodeExpiry; expiry > 0 {
		// Nodes first get the time to find this server.
		first := max(min(expiry, 5*time.Minute), state.StartupWait)
		then := max(min(expiry/10, time.Hour), time.Second)
		repeat(ctx, first, then, func() { p.warn(ctx, "expire nodes", p.Nodes.Expire(ctx, expiry)) })
	}
}

func repeat(ctx context.Context, first, then time.Duration, pass func()) {
	for backoff.Sleep(ctx, first, nil); ctx.Err() == nil; backoff.Sleep(ctx, then, nil) {
		pass()
	}
}

// warn logs a pass that has failed, unless the server is stopping.
func (p *Plane) warn(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		p.config.Log.Warn(what, "error", err)
	}
}
