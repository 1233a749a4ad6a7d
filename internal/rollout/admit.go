package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// yieldAfter is how long a node may wait for its tasks before it gives its
// place to a node that need not wait.
const yieldAfter = 2 * time.Second

// grantTime is how long a round goes on granting to an operation that has had a
// grant in it; the next round takes up the rest. Nodes that start together queue
// for the store and the master at every step, and end together, so a whole rollout
// would move in waves.
const grantTime = 5 * time.Millisecond

// admit grants what the budgets allow.
func (r *round) admit(ready []*part) error {
	queue := r.queue(ready)
	began, served := time.Now(), map[*operation]bool{}
	var nextInLine, starved []*part
	for _, at := range queue {
		p := at.part
		turn, hint := r.turn(p)
		full := ""
		if p.State == api.Pending {
			full = r.overBudget(p)
		}
		switch {
		case turn == "" && full == "":
			if served[p.op] && time.Since(began) > grantTime && r.mayPutOff(p) {
				r.promised = append(r.promised, p)
				r.spendIn(concerned(r.nodes[p.Node], p.intent()))
				r.explain(p, "about to start", "")
				continue
			}
			if err := r.grant(p, r.nodes[p.Node], false); err != nil {
				return err
			}
			served[p.op] = true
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
		} else if at.rank == quick && (len(starved) == 0 || starved[len(starved)-1].op != p.op) {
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

// mayPutOff is false for a grant that others of its round have to find in place:
// one that evicts, or the one that goes first.
func (r *round) mayPutOff(p *part) bool {
	return p.State == api.Pending && p.policy().Tasks != restart.Evict && (r.proven[p.op] || r.moot(p))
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
	if r.spent() < r.limit(p) {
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

// spent returns how much of the budget is taken.
func (r *round) spent() int { return len(r.granted) + len(r.promised) }

// overBudget says why there is no room for p, or returns "".
func (r *round) overBudget(p *part) string {
	if limit := r.limit(p); r.spent() >= limit {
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
		without.granted, without.changing = slices.Delete(slices.Clone(r.granted), i, i+1), nil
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
