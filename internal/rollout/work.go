package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"hash/crc32"
	"hash/fnv"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/backoff"
	"github.com/attrctl/attrctl/restart"
)

var errStopped = api.Errorf(http.StatusServiceUnavailable, "this server has stopped, or no longer leads")

// returnTime is what a new leader allows for each node's handshake and status.
const returnTime = 1400 * time.Microsecond

// dueTick gathers the ends of polls. Waking up costs an idle server more than answering does.
const dueTick = 20 * time.Millisecond

// maxPolls is for each node. Once parked, a poll is past the server's own limits.
const maxPolls = 64

// A Poll is a node's long poll, which is also its heartbeat. Its holder waits by
// its own means, until Due at the latest, and then must call End.
type Poll struct {
	// Due is within api.PollPeriod and a tick.
	Due time.Time

	engine   *Engine
	node     *node
	revision string
	secret   string // the hash of the credential that the poll began under
	wake     func()
	// stirred spares Ready the lock, and its goroutine a deep stack, until there may be news.
	stirred atomic.Bool
}

// Poll begins a poll for work that differs from revision.
func (e *Engine) Poll(name, revision string) (*Poll, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n, err := e.node(name)
	if err != nil {
		return nil, err
	}
	if len(n.polls) >= maxPolls {
		return nil, api.Errorf(http.StatusTooManyRequests, "%s has %d polls open, which is its limit; see that only one nodeagent has its credential", name, maxPolls)
	}
	if !n.online() {
		e.poke()
		if n.granted() {
			e.showProgress(n)
		}
	}
	p := &Poll{engine: e, node: n, revision: revision, secret: n.SecretHash}
	// Each node has its own moment in the period, so polls do not stay bunched after a failover.
	phase := time.Duration(crc32.ChecksumIEEE([]byte(name))) * time.Microsecond
	p.Due = time.Now().Add(api.PollPeriod - (time.Duration(time.Now().UnixNano())+phase)%api.PollPeriod)
	p.Due = p.Due.Add(dueTick - time.Duration(p.Due.UnixNano())%dueTick)
	p.stirred.Store(true)
	n.expected, n.polls = time.Time{}, append(n.polls, p)
	return p, nil
}

// Notify has wake called whenever Ready may have become true. It must not block.
func (p *Poll) Notify(wake func()) {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	p.wake = wake
}

// Ready reports whether the poll should end now. Once true, it need not stay so.
func (p *Poll) Ready() bool {
	if !p.stirred.Swap(false) {
		return false
	}
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	return p.engine.stopped || p.secret != p.node.SecretHash || p.engine.work(p.node).Revision != p.revision
}

// End returns the node's work. A node that has hung up is offline from then on.
func (p *Poll) End(hungUp bool) (api.Work, error) {
	e, n := p.engine, p.node
	e.mu.Lock()
	defer e.mu.Unlock()
	n.polls = slices.DeleteFunc(n.polls, func(q *Poll) bool { return q == p })
	n.lastSeen, n.nextPoll = time.Now(), time.Now().Add(pollGap)
	revoked := p.secret != n.SecretHash
	if hungUp || revoked {
		n.nextPoll = time.Time{}
	}
	if revoked {
		return api.Work{}, api.Errorf(http.StatusUnauthorized, "the node's credential has just been revoked")
	}
	if e.stopped {
		return api.Work{}, errStopped
	}
	return e.work(n), nil
}

// Wait is the plain way to hold a poll and end it.
func (p *Poll) Wait(ctx context.Context) (api.Work, error) {
	woken := make(chan struct{}, 1)
	p.Notify(func() { backoff.Notify(woken) })
	for ctx.Err() == nil && time.Now().Before(p.Due) && !p.Ready() {
		backoff.Sleep(ctx, time.Until(p.Due), woken)
	}
	w, err := p.End(ctx.Err() != nil)
	return w, cmp.Or(ctx.Err(), err)
}

// stir tells those who wait on n that its work may have changed.
func (n *node) stir() {
	n.changed.fire()
	for _, p := range n.polls {
		if p.stirred.Store(true); p.wake != nil {
			p.wake()
		}
	}
}

// stop ends every poll. No grant comes from an engine that has ceased to run.
func (e *Engine) stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopped = true
	for _, n := range e.nodes {
		n.stir()
	}
}

func (e *Engine) work(n *node) api.Work {
	w := api.Work{NeedStatus: n.status == nil, Eager: n.unmet}
	if n.granted() {
		w.Grant = &api.Grant{ID: n.Grant.ID, Target: n.Grant.Target, Orders: e.orders(n)}
	} else if g := n.Grant; g != nil && g.ID != "" {
		// Only so is a node that has restarted brought to tell its result again.
		w.Grant = &api.Grant{ID: g.ID, Target: g.Target, Orders: restart.Orders{Cancel: true}}
	}
	for _, id := range slices.Sorted(maps.Keys(n.previews)) {
		w.Previews = append(w.Previews, n.previews[id].Preview)
	}
	// A hash, unlike a counter, means the same to the next server process.
	h := fnv.New64a()
	_ = json.NewEncoder(h).Encode(w) // neither the types nor the hash can fail
	w.Revision, w.Spread = strconv.FormatUint(h.Sum64(), 36), time.Duration(len(e.nodes))*returnTime
	return w
}

// orders returns the orders for a granted node.
func (e *Engine) orders(n *node) restart.Orders {
	p := e.partOf(n)
	return restart.Orders{Policy: p.policy(), Hold: n.Grant.Hold, Cancel: n.Grant.Withdrawn || p.op.Cancelling}
}
