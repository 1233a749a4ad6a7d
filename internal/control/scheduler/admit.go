package scheduler

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// yieldAfter is how long a node may wait for its tasks before it gives its
// place to a node that need not wait.
const yieldAfter = 2 * time.Second

// A line is what is left waiting once a round has started all that it can.
type line struct {
	// next are the nodes that will evict or move tasks, and have no grant yet.
	next []item
	// starved has the first quick node of each operation that could not start,
	// and roomless the first of any kind that lacks nothing but room.
	starved, roomless []item
}

// admit grants what the budgets allow.
func (r *round) admit(ready []item) {
	r.countGrants()
	var l line
	r.queue(ready)
	for _, it := range ready {
		w := r.waitForTurn(it, nil)
		if w == (wait{}) && it.pending() {
			if w = r.waitForRoom(it); w != (wait{}) {
				l.roomless = appendFirst(l.roomless, it)
				r.makeWayForDrain(it)
			}
		}
		stuck := r.noteObstacle(it)
		if w == (wait{}) {
			if w = r.waitForBorrowed(it); w != (wait{}) {
				r.explain(it, w)
				continue // a hold would take the place in the budget that the borrowed node needs
			}
		}
		switch {
		case w == wait{}:
			r.start(it)
			continue
		case stuck && r.giveUp(it):
			continue
		case it.pending() || it.change.Step == change.StepHold:
			r.explain(it, w)
		}
		switch {
		case !it.pending() || it.intent().Action == fleet.Drain && it.takesTasks(): // a drain's nodes need no hold
		case it.takesTasks():
			l.next = append(l.next, it)
		case it.quick():
			l.starved = appendFirst(l.starved, it)
		}
	}
	r.pauseBlocked()
	if r.makingWayFor == nil {
		r.makeWay(l)
		r.holdNext(l, ready)
	}
}

// appendFirst adds it to items, unless the last of them is of the same operation.
func appendFirst(items []item, it item) []item {
	if len(items) > 0 && items[len(items)-1].op.ID == it.op.ID {
		return items
	}
	return append(items, it)
}

// start lets a node make its change. One that is held has its grant already.
func (r *round) start(it item) {
	if it.pending() {
		r.hold(it)
	}
	jobs := r.evictedJobs(it)
	if it.urgent() {
		r.takeTurn(jobs)
	}
	r.tx.Activate(it.node.Name, jobs)
	r.countTurn(r.tx.Node(it.node.Name))
}

// hold gives a node its place in the budget, but not yet its turn.
func (r *round) hold(it item) {
	it.note.noOp = it.noOp()
	r.tx.Grant(it.op, it.node.Name)
	r.countPlace(r.tx.Node(it.node.Name))
}

// holdNext spends what is left of the budget on deactivating the nodes that are next,
// so that replacements do not land on them. A hold takes no place that a quick node is waiting for.
func (r *round) holdNext(l line, ready []item) {
	spareRoom := sync.OnceValue(func() bool { return r.movesFitWithout(ready) })
	for _, it := range ready {
		if n := r.tx.Holder(it.op.ID, it.node.Name); n != nil && n.Grant.State() == state.GrantHeld && it.yieldsToMoves() && !spareRoom() {
			r.tx.Requeue(n.Name)
		}
	}
	if slices.ContainsFunc(l.starved, func(s item) bool { return !r.hasRoom(s) }) {
		return
	}
	for _, it := range r.siblingsFirst(l.next) {
		starves := slices.ContainsFunc(l.starved, func(s item) bool { return s.op.ID == it.op.ID })
		if !starves && r.hasRoom(it) && r.tx.Operation(it.op.ID).State == operation.Running && (!it.yieldsToMoves() || spareRoom()) {
			r.hold(it)
		}
	}
}

// siblingsFirst puts ahead the nodes that have a job which is being evicted. Were its
// replacement to land on one of those, that might be left with the job's last replicas.
func (r *round) siblingsFirst(next []item) []item {
	if !slices.ContainsFunc(next, func(it item) bool { return r.hasRoom(it) }) {
		return nil
	}
	return firstThose(next, func(it item) bool {
		a := r.tx.AgentOf(it.node)
		return a != nil && slices.ContainsFunc(a.Tasks, func(t *cluster.Task) bool { return r.evictors[t.Job] != nil })
	})
}

// yieldsToMoves reports whether the node is held only as long as moves have room without it.
// An evicted node makes room itself once it is back, but a replacement that starts first cannot wait for that.
func (it item) yieldsToMoves() bool {
	return it.policy().Tasks == change.Move && it.intent().Action != fleet.Drain
}

// movesFitWithout reports whether tasks are being moved, and are sure to have room on none of the waiting nodes.
func (r *round) movesFitWithout(waiting []item) bool {
	closed := map[string]bool{}
	for _, it := range waiting {
		closed[it.node.AgentID] = true
	}
	var losses []floor.Loss
	moving := false
	for _, n := range r.tx.GrantHolders() {
		if closed[n.AgentID] = true; n.Grant.Moves() {
			losses, moving = append(losses, r.losses(r.itemOf(n))...), true
		}
	}
	return moving && r.floors().SurelyFit(losses, closed)
}

// makeWay has one node that is only waiting give its place to a starved one. The
// node takes offers again meanwhile, so it yields only if that lets one in.
func (r *round) makeWay(l line) {
	if len(l.starved)+len(l.roomless) == 0 {
		return
	}
	holders := r.tx.GrantHolders()
	if slices.ContainsFunc(holders, func(n *state.Node) bool { return n.Grant.State() == state.GrantRequeued && n.Online() }) {
		return // a place is about to come free
	}
	for _, n := range holders {
		waiting := n.Grant.HadTurn()
		if !mayYield(n) || waiting && time.Since(n.StepSince) <= yieldAfter {
			continue
		}
		it, takers := r.itemOf(n), l.starved
		if waiting && it.urgent() && it.policy().Tasks == change.Evict {
			continue // its wait ends at a set time, and it has to be there then
		}
		if it.note.stuck() {
			takers = slices.Concat(takers, l.roomless)
		}
		if slices.ContainsFunc(takers, func(s item) bool { return r.waitForTurn(s, n) == wait{} && r.hasRoom(s, n) }) {
			r.estimate(it)
			if waiting && it.quick() {
				it.note.wrongEstimate = true
			}
			it.note.yielded = it.note.yielded || waiting
			r.tx.Requeue(n.Name)
			return
		}
	}
}

// mayYield reports whether n holds a grant under which it does nothing but wait.
func mayYield(n *state.Node) bool {
	return n.Grant.Stands() && !n.Grant.CalledOff() && n.Online() && (!n.Grant.HadTurn() || onlyWaiting(n))
}

// makeWayForDrain has as many waiting nodes give their places up as it takes to let an urgent drain in.
func (r *round) makeWayForDrain(it item) {
	if !it.urgent() || r.makingWayFor != nil {
		return
	}
	yielding := slices.DeleteFunc(slices.Clone(r.idle), func(n *state.Node) bool {
		// Two drains that both give tasks time would swap for ever.
		return !it.quick() && !n.Grant.CalledOff() && r.itemOf(n).urgent()
	})
	if !r.hasRoom(it, yielding...) {
		return
	}
	r.makingWayFor = it.op
	for _, n := range slices.Clone(yielding) {
		if n.Grant.CalledOff() {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(yielding), func(other *state.Node) bool { return other == n })
		if r.hasRoom(it, others...) {
			yielding = others
		} else {
			r.tx.Requeue(n.Name)
		}
	}
}

// countGrants must come before any question of room or turns.
func (r *round) countGrants() {
	for _, n := range r.tx.GrantHolders() {
		if n.Grant.Intent().Action == fleet.Uncordon {
			continue // it takes no node out of service
		}
		r.countPlace(n)
		if mayYield(n) || n.Grant.State() == state.GrantRequeued && n.Online() {
			r.idle = append(r.idle, n)
		}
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
	budget := r.scheduler.budget
	if text := op.Request.MaxUnavailable; text != "" {
		budget, _ = fleet.ParseBudget(text) // checked before it was stored
	}
	return budget.Of(r.tx.NodeCount())
}

// hasRoom reports whether a change is within every limit, leaving out the grants of except.
func (r *round) hasRoom(it item, except ...*state.Node) bool {
	return r.granted-len(except) < r.budget(it.op) && r.fullSubcluster(it, except...) == nil
}

// fullSubcluster returns one that the node is in, or is joining, and that has no room for the change.
func (r *round) fullSubcluster(it item, except ...*state.Node) *state.Subcluster {
	for _, name := range it.intent().Subclusters(it.node.Spec) {
		changing := r.bySubcluster[name]
		for _, n := range except {
			if slices.Contains(n.Grant.Intent().Subclusters(n.Spec), name) {
				changing--
			}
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
	if drain := r.makingWayFor; drain != nil && drain.ID != it.op.ID {
		return wait{"the drain " + drain.ID + " goes first", "attrctl op show " + drain.ID}
	}
	if w, full := r.full[it.op.ID]; full {
		return w
	}
	if budget := r.budget(it.op); r.granted >= budget {
		why := fmt.Sprintf("waiting for room in the budget: at most %d may be changing", budget)
		r.full[it.op.ID] = r.noRoom(why, "attrctl op amend "+it.op.ID+" --max-unavailable N")
		return r.full[it.op.ID]
	}
	if c := r.fullSubcluster(it); c != nil {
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
