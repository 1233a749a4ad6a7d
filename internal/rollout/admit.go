package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/fleet"
	"github.com/attrctl/attrctl/restart"
)

// yieldAfter is how long a node may wait for its tasks before it gives its
// place to a node that need not wait.
const yieldAfter = 2 * time.Second

// grantTime is how long one round goes on granting; the next takes up the rest.
// Nodes that start together queue for the store and the master at every step, and
// end together, so a whole rollout would move in waves.
const grantTime = 5 * time.Millisecond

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

// admit grants what the budgets allow: first to nodes that are on hold, then to
// the quick, then to the rest.
func (r *round) admit(ready []*part) error {
	rank := make(map[*part]int, len(ready))
	for _, p := range ready {
		if p.State == api.Pending {
			rank[p] = 1
			if !r.quick(p) {
				rank[p] = 2
			}
		}
	}
	slices.SortStableFunc(ready, func(a, b *part) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a.op.Order, b.op.Order), cmp.Compare(len(r.plan(a).Tasks), len(r.plan(b).Tasks)))
	})

	// An eviction has to find the holds of its own round in place.
	began, paced := time.Now(), !slices.ContainsFunc(ready, r.evicts)
	var nextInLine, starved []*part
	for _, p := range ready {
		n := r.nodes[p.Node]
		turn, hint := r.turn(p)
		full := ""
		if p.State == api.Pending {
			full = r.overBudget(p)
		}
		switch {
		case turn == "" && full == "":
			if err := r.grant(p, n, false); err != nil || paced && time.Since(began) > grantTime {
				return err
			}
			continue
		case p.State == api.Running:
			if p.Step == restart.StepHold {
				r.explain(p, turn, hint)
			}
			continue
		case turn == "":
			r.explain(p, full, r.budgetHint(p))
		default:
			r.explain(p, turn, hint)
		}
		if r.evicts(p) {
			nextInLine = append(nextInLine, p)
		} else if rank[p] == 1 && (len(starved) == 0 || starved[len(starved)-1].op != p.op) {
			starved = append(starved, p)
		}
	}
	if err := r.makeWay(starved); err != nil {
		return err
	}
	// A hold takes no place that a quick node is waiting for.
	return r.holdNext(slices.DeleteFunc(nextInLine, func(p *part) bool {
		return slices.ContainsFunc(starved, func(s *part) bool { return s.op == p.op || r.overBudget(s) != "" })
	}))
}

// turn says why p must let others go first, or returns "".
func (r *round) turn(p *part) (why, hint string) {
	if !r.proven[p.op] && !r.moot(p) {
		for _, n := range r.granted {
			if n.Grant.Operation == p.op.ID && !n.Grant.Hold && !r.partOf(n).moot {
				return "one node goes first: waiting for " + n.Name, hintFor(n)
			}
		}
	}
	return r.jobConflict(p)
}

// budgetHint returns the command that would make room for p.
func (r *round) budgetHint(p *part) string {
	if r.lost == nil {
		r.lost = slices.DeleteFunc(slices.Clone(r.granted), func(n *node) bool { return !n.vanished() })
	}
	if len(r.lost) > 0 {
		return hintFor(r.lost[0])
	}
	if len(r.granted) < r.limit(p) {
		return "attrctl op list --state running" // a narrower limit is in the way
	}
	return "attrctl op amend " + p.op.ID + " --max-unavailable N"
}

// limit returns how many nodes may be changing, p's included, when p starts.
func (r *round) limit(p *part) int {
	budget := r.Budget
	if text := p.op.Request.MaxUnavailable; text != "" {
		budget, _ = fleet.ParseBudget(text) // checked before it was stored
	}
	return budget.Of(len(r.nodes))
}

// overBudget says why there is no room for p, or returns "".
func (r *round) overBudget(p *part) string {
	if limit := r.limit(p); len(r.granted) >= limit {
		if r.full.limit != limit {
			r.full.limit, r.full.why = limit, fmt.Sprintf("waiting for room in the budget: at most %d may be changing", limit)
		}
		return r.full.why
	}
	return r.overSubclusterLimit(p)
}

// makeWay has one node that is only waiting give its place to a starved part.
// The node takes offers again meanwhile, so it yields only if that lets one in.
func (r *round) makeWay(starved []*part) error {
	if len(starved) == 0 || slices.ContainsFunc(r.granted, func(n *node) bool { return n.Grant.Requeue && n.online() }) {
		return nil
	}
	for i, n := range r.granted {
		waiting := n.waiting() && time.Since(n.progressAt) > yieldAfter
		if !waiting && !n.Grant.Hold || !n.online() || n.Grant.Withdrawn {
			continue
		}
		without := *r
		without.granted = slices.Delete(slices.Clone(r.granted), i, i+1)
		if slices.ContainsFunc(starved, func(p *part) bool {
			turn, _ := without.turn(p)
			return turn == "" && without.overBudget(p) == ""
		}) {
			if p := r.partOf(n); waiting && r.quick(p) {
				p.misjudged = true
			}
			return r.requeue(n)
		}
	}
	return nil
}

// holdNext spends what is left of the budget on deactivating the nodes that will
// evict next, so that tasks evicted now do not land on them.
func (r *round) holdNext(parts []*part) error {
	for _, p := range parts {
		if r.overBudget(p) == "" {
			if err := r.grant(p, r.nodes[p.Node], true); err != nil {
				return err
			}
		}
	}
	return nil
}
