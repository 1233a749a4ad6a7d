package rollout

import (
	"cmp"
	"slices"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// plan returns the server's estimate of p's plan. A refusal counts as a plan
// with nothing to wait for: the node will be quick to say so.
func (r *round) plan(p *part) restart.Change {
	if n := r.nodes[p.Node]; n.agent != nil && p.estimated != n.epoch {
		p.estimate, _ = p.intent().target(n.Spec).Estimate(*n.agent.whole(), p.policy())
		p.estimated = n.epoch
	}
	return p.estimate
}

// evicts reports whether p is expected to drain its node. A plan that evicts
// does so with all of its tasks.
func (r *round) evicts(p *part) bool {
	tasks := r.plan(p).Tasks
	return len(tasks) > 0 && tasks[0].Action == restart.Evict
}

// quick reports whether p should get through without waiting for any task.
func (r *round) quick(p *part) bool {
	if r.evicts(p) {
		return !p.misjudged && p.policy().EvictAfter == 0
	}
	return !p.misjudged && !slices.ContainsFunc(r.plan(p).Tasks, func(t restart.Affected) bool { return t.Action == restart.Wait })
}

// moot reports whether p asks only for what holds already. Such a part proves
// nothing by going first, and risks nothing by not waiting.
func (r *round) moot(p *part) bool {
	in := p.intent()
	return r.plan(p).Method == restart.None && !in.AcceptFiles && in.Action == ""
}

// A place is where a part stands in the queue for grants.
type place struct {
	*part
	rank  rank
	tasks int
}

type rank int

const (
	onHold rank = iota
	quick
	slow
)

// queue orders parts by rank, then by operation, then by how many tasks they affect.
func (r *round) queue(parts []*part) []place {
	queue := make([]place, len(parts))
	for i, p := range parts {
		queue[i] = place{p, slow, len(r.plan(p).Tasks)}
		if p.State != api.Pending {
			queue[i].rank = onHold
		} else if r.quick(p) {
			queue[i].rank = quick
		}
	}
	slices.SortStableFunc(queue, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.op.Order, b.op.Order), cmp.Compare(a.tasks, b.tasks))
	})
	return queue
}
