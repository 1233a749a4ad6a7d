package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/restart"
)

// yieldAfter is how long a node may wait for its tasks before it gives its
// place to a node that need not wait.
const yieldAfter = 2 * time.Second

// admit grants what the budgets allow.
func (r *round) admit(ready []item) error {
	// starved has the first quick node of each operation that could not start.
	var evictNext, starved []item
	for _, it := range queue(ready) {
		w := r.waitForTurn(it, nil)
		if w == (wait{}) && it.pending() {
			w = r.waitForRoom(it)
		}
		if w == (wait{}) {
			if err := r.start(it); err != nil {
				return err
			}
			continue
		}
		if it.pending() || it.change.Step == restart.StepHold {
			r.explain(it, w)
		}
		switch {
		case !it.pending():
		case it.evicts():
			evictNext = append(evictNext, it)
		case it.quick() && (len(starved) == 0 || starved[len(starved)-1].op.ID != it.op.ID):
			starved = append(starved, it)
		}
	}
	if err := r.makeWay(starved); err != nil {
		return err
	}
	return r.holdNext(evictNext, starved)
}

// start lets a node make its change. One that is held has its grant already.
func (r *round) start(it item) error {
	name, jobs := it.node.Name, r.evictedJobs(it)
	if it.pending() {
		if err := r.hold(it); err != nil {
			return err
		}
	}
	if err := r.tx.Activate(name, jobs); err != nil {
		return err
	}
	r.countTurn(r.tx.Node(name))
	return nil
}

// hold gives a node its place in the budget, but not yet its turn.
func (r *round) hold(it item) error {
	it.note.noOp = it.noOp()
	if err := r.tx.Grant(it.op, it.node.Name); err != nil {
		return err
	}
	r.countPlace(r.tx.Node(it.node.Name))
	return nil
}

// holdNext spends what is left of the budget on deactivating the nodes that will
// evict next, so that tasks evicted now do not land on them. A hold takes no place
// that a quick node is waiting for.
func (r *round) holdNext(evictNext, starved []item) error {
	if slices.ContainsFunc(starved, func(s item) bool { return !r.hasRoom(s, nil) }) {
		return nil
	}
	for _, it := range evictNext {
		if r.hasRoom(it, nil) && !slices.ContainsFunc(starved, func(s item) bool { return s.op.ID == it.op.ID }) {
			if err := r.hold(it); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeWay has one node that is only waiting give its place to a starved one. The
// node takes offers again meanwhile, so it yields only if that lets one in.
func (r *round) makeWay(starved []item) error {
	if len(starved) == 0 {
		return nil
	}
	holders := r.tx.GrantHolders()
	if slices.ContainsFunc(holders, func(n *state.Node) bool { return n.Grant.State() == state.GrantRequeued && n.Online() }) {
		return nil // a place is about to come free
	}
	for _, n := range holders {
		waiting := onlyWaiting(n) && time.Since(n.StepSince) > yieldAfter
		if !waiting && n.Grant.HadTurn() || !n.Online() || n.Grant.CalledOff() {
			continue
		}
		if slices.ContainsFunc(starved, func(s item) bool { return r.waitForTurn(s, n) == wait{} && r.hasRoom(s, n) }) {
			it := r.itemOf(n)
			it.estimate()
			if waiting && it.quick() {
				it.note.wrongEstimate = true
			}
			return r.tx.Requeue(n.Name)
		}
	}
	return nil
}

// countGrants must come before any question of room or turns.
func (r *round) countGrants() {
	for _, n := range r.tx.GrantHolders() {
		r.countPlace(n)
		if n.Grant.HadTurn() {
			r.countTurn(n)
		}
	}
}

func (r *round) countPlace(n *state.Node) {
	r.granted++
	for _, name := range n.Grant.Intent().Subclusters(n.Spec) {
		r.bySubcluster[name]++
	}
	if r.vanished == nil && n.Vanished() {
		r.vanished = n
	}
}

// budget returns how many nodes may be changing, op's included, when it starts one.
func (r *round) budget(op *state.Operation) int {
	budget := r.scheduler.config.Budget
	if text := op.Request.MaxUnavailable; text != "" {
		budget, _ = fleet.ParseBudget(text) // checked before it was stored
	}
	return budget.Of(r.tx.NodeCount())
}

// hasRoom reports whether a change is within every limit, leaving out the grant of except unless that is nil.
func (r *round) hasRoom(it item, except *state.Node) bool {
	granted := r.granted
	if except != nil {
		granted--
	}
	return granted < r.budget(it.op) && r.fullSubcluster(it, except) == nil
}

// fullSubcluster returns one that the node is in, or is joining, and that has no room for the change.
func (r *round) fullSubcluster(it item, except *state.Node) *state.Subcluster {
	for _, name := range it.intent().Subclusters(it.node.Spec) {
		changing := r.bySubcluster[name]
		if except != nil && slices.Contains(except.Grant.Intent().Subclusters(except.Spec), name) {
			changing--
		}
		if c := r.tx.Subcluster(name); c != nil && c.Limit != nil && changing >= limitOf(c) {
			return c
		}
	}
	return nil
}

func limitOf(c *state.Subcluster) int { return c.Limit.Of(max(c.Sizing.Members, c.Sizing.Wanted)) }

// waitForRoom is hasRoom with its reason.
func (r *round) waitForRoom(it item) wait {
	if w, full := r.full[it.op.ID]; full {
		return w
	}
	if budget := r.budget(it.op); r.granted >= budget {
		why := fmt.Sprintf("waiting for room in the budget: at most %d may be changing", budget)
		r.full[it.op.ID] = r.noRoom(why, "attrctl op amend "+it.op.ID+" --max-unavailable N")
		return r.full[it.op.ID]
	}
	if c := r.fullSubcluster(it, nil); c != nil {
		why := fmt.Sprintf("waiting for room in sub-cluster %s: at most %d of its nodes may be changing", c.Name, limitOf(c))
		return r.noRoom(why, "attrctl op list --state running")
	}
	return wait{}
}

// noRoom offers the release of a node that has vanished before any other cure.
func (r *round) noRoom(why, hint string) wait {
	if r.vanished != nil {
		return waitFor(r.vanished, why)
	}
	return wait{why, hint}
}
