package rollout

import (
	"context"
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// Work answers a node's long poll, which is also its heartbeat. It returns once
// the node's work differs from revision, or after api.PollPeriod.
func (e *Engine) Work(ctx context.Context, name, revision string) (api.Work, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n, err := e.node(name)
	if err != nil {
		return api.Work{}, err
	}
	if !n.online() {
		e.poke()
		if n.granted() {
			e.showProgress(n)
		}
	}
	n.expected = time.Time{}
	n.polls++
	wait, cancel := context.WithTimeout(ctx, api.PollPeriod)
	defer cancel()
	var w api.Work
	e.waitUntil(wait, &n.changed, func() bool {
		w = e.work(n)
		return w.Revision != revision
	})
	n.polls--
	n.lastSeen, n.nextPoll = time.Now(), time.Now().Add(pollGap)
	if ctx.Err() != nil {
		n.nextPoll = time.Time{} // the node hung up
	}
	return w, ctx.Err()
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
	w.Revision = strconv.FormatUint(h.Sum64(), 36)
	return w
}

// orders returns the orders for a granted node.
func (e *Engine) orders(n *node) restart.Orders {
	p := e.partOf(n)
	return restart.Orders{Policy: p.policy(), Hold: n.Grant.Hold, Cancel: n.Grant.Withdrawn || p.op.Cancelling}
}
