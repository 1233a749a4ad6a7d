package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// yieldAfter is how long a node may wait for its tasks before it gives its
// place to a node that need not wait.
const yieldAfter = 2 * time.Second

// admit grants what the budgets allow.
func (r *round) admit(ready []item) {
	r.countGrants()
	// starved has the first quick node of each operation that could not start.
	var evictNext, starved []item
	for _, it := range queue(ready) {
		w := r.waitForTurn(it, nil)
		if w == (wait{}) && it.pending() {
			w = r.waitForRoom(it)
			if w != (wait{}) && it.urgent() && r.makingWayFor == nil {
				r.makeWayForDrain(it)
			}
		}
		if w == (wait{}) {
			r.start(it)
			continue
		}
		if it.pending() || it.change.Step == change.StepHold {
			r.explain(it, w)
		}
		switch {
		case !it.pending() || it.urgent(): // a drain's nodes are cordoned, and need no hold
		case it.evicts():
			evictNext = append(evictNext, it)
		case it.quick() && (len(starved) == 0 || starved[len(starved)-1].op.ID != it.op.ID):
			starved = append(starved, it)
		}
	}
	if r.makingWayFor == nil {
		r.makeWay(starved)
		r.holdNext(evictNext, starved)
	}
}

// start lets a node make its change. One that is held has its grant already.
func (r *round) start(it item) {
	if it.pending() {
		r.hold(it)
	}
	r.tx.Activate(it.node.Name, r.evictedJobs(it))
	r.countTurn(r.tx.Node(it.node.Name))
}

// hold gives a node its place in the budget, but not yet its turn.
func (r *round) hold(it item) {
	it.note.noOp = it.noOp()
	r.tx.Grant(it.op, it.node.Name)
	r.countPlace(r.tx.Node(it.node.Name))
}

// holdNext spends what is left of the budget on deactivating the nodes that will
// evict next, so that tasks evicted now do not land on them. A hold takes no place
// that a quick node is waiting for.
func (r *round) holdNext(evictNext, starved []item) {
	if slices.ContainsFunc(starved, func(s item) bool { return !r.hasRoom(s) }) {
		return
	}
	for _, it := range evictNext {
		if r.hasRoom(it) && !slices.ContainsFunc(starved, func(s item) bool { return s.op.ID == it.op.ID }) {
			r.hold(it)
		}
	}
}

// makeWay has one node that is only waiting give its place to a starved one. The
// node takes offers again meanwhile, so it yields only if that lets one in.
func (r *round) makeWay(starved []item) {
	if len(starved) == 0 {
		return
	}
	holders := r.tx.GrantHolders()
	if slices.ContainsFunc(holders, func(n *state.Node) bool { return n.Grant.State() == state.GrantRequeued && n.Online() }) {
		return // a place is about to come free
	}
	for _, n := range holders {
		waiting := n.Grant.HadTurn()
		if !r.mayYield(n) || waiting && time.Since(n.StepSince) <= yieldAfter {
			continue
		}
		if slices.ContainsFunc(starved, func(s item) bool { return r.waitForTurn(s, n) == wait{} && r.hasRoom(s, n) }) {
			it := r.itemOf(n)
			it.estimate()
			if waiting && it.quick() {
				it.note.wrongEstimate = true
			}
			r.tx.Requeue(n.Name)
			return
		}
	}
}

// mayYield reports whether n holds a grant under which it does nothing but wait.
func (r *round) mayYield(n *state.Node) bool {
	return n.Grant.Stands() && !n.Grant.CalledOff() && n.Online() && (!n.Grant.HadTurn() || onlyWaiting(n))
}

// makeWayForDrain has as many waiting nodes give their places up as it takes to let an urgent drain in.
func (r *round) makeWayForDrain(it item) {
	yielding := slices.DeleteFunc(r.tx.GrantHolders(), func(n *state.Node) bool {
		if n.Grant.State() == state.GrantRequeued {
			return !n.Online()
		}
		// Two drains that both give tasks time would swap for ever.
		return !r.mayYield(n) || r.itemOf(n).urgent() && !it.quick()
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

// A node with room in the budget may still have to wait for its turn: behind its
// operation's canary, or behind another that evicts tasks of the same job, so that a
// service never loses two of its instances to us at once.

// countTurn notes that n has had its turn.
func (r *round) countTurn(n *state.Node) {
	if !r.itemOf(n).note.noOp {
		r.canaries[n.Grant.Operation()] = append(r.canaries[n.Grant.Operation()], n)
	}
	for _, j := range n.Grant.Jobs() {
		r.evictors[j.Job] = append(r.evictors[j.Job], n)
	}
}

// waitForTurn says why others must go first. The canary except, if not nil, does not count.
func (r *round) waitForTurn(it item, except *state.Node) wait {
	if !r.pastCanary[it.op.ID] && !it.noOp() {
		for _, n := range r.canaries[it.op.ID] {
			if except == nil || n.Name != except.Name {
				return waitFor(n, "waiting for the canary, "+n.Name)
			}
		}
	}
	return r.waitForJobs(it)
}

// jobs returns those that the change is expected to evict. One that runs is asked
// about only while it is held, or about to drain.
func (it item) jobs() []state.Job {
	if it.pending() && !it.evicts() || it.change.State == operation.Running && it.policy().Tasks != change.Evict {
		return nil
	}
	return it.note.jobs
}

// waitForJobs says why a node may not evict yet.
func (r *round) waitForJobs(it item) wait {
	if it.op.Request.EvictTogether {
		return wait{}
	}
	jobs := it.jobs()
	if len(jobs) > 0 && !r.tx.TasksKnown() {
		return wait{"attrctl has just started, and is waiting to hear what runs on every node", "attrctl nodes"}
	}
	for _, j := range jobs {
		for _, n := range r.evictors[j] {
			// Of two nodes that both have their turn, the first to ask for its drain goes.
			overtaken := !n.Grant.Drained() && it.node.Grant.State() == state.GrantActive || it.urgent() && onlyWaiting(n)
			if n.Name != it.node.Name && !overtaken {
				return waitFor(n, fmt.Sprintf("%s is evicting tasks of job %q too", n.Name, j.Name))
			}
		}
		if last := r.tx.LastEviction(j); time.Now().Before(last.Until) && r.runningTasks(j) < last.Tasks {
			why := fmt.Sprintf("waiting up to %s for the evicted tasks of job %q to run again", r.tx.ReplacementWait(), j.Name)
			return wait{why, "attrctl op amend " + it.op.ID + " --evict-together"}
		}
	}
	return wait{}
}

func (r *round) runningTasks(j state.Job) int {
	if _, counted := r.running[j]; !counted {
		r.running[j] = r.tx.RunningTasks(j)
	}
	return r.running[j]
}

// evictedJobs notes how many tasks run of each job that a change evicts.
func (r *round) evictedJobs(it item) (jobs []state.EvictedJob) {
	for _, j := range it.jobs() {
		jobs = append(jobs, state.EvictedJob{Job: j, Tasks: r.runningTasks(j)})
	}
	return jobs
}

// CheckTurn is the last word on turns, just ahead of n's drain: the policy or the
// node's tasks may have changed since the grant. It returns the jobs that n evicts.
func (s *Scheduler) CheckTurn(tx *state.Tx, n *state.Node) ([]state.EvictedJob, error) {
	r := s.newRound(tx)
	r.countGrants()
	it := r.itemOf(n)
	it.estimate()
	if w := cmp.Or(r.halted(it.op), r.waitForJobs(it)); w.why != "" {
		return nil, fault.Conflict.Errorf("%s", w.why)
	}
	return r.evictedJobs(it), nil
}
