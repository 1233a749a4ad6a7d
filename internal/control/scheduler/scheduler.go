// Package scheduler decides who gets a grant next. Each round is one transaction,
// which ends the operations that are done and starts what the budgets allow.
package scheduler

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/control/upkeep"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// period is the longest between two rounds, since deadlines pass without a write.
	period = 500 * time.Millisecond
	// maxRest bounds the pause that follows a round.
	maxRest = 20 * time.Millisecond
	// maxAdviceAge is how old frameworks' advice may be where it only decides the order of the nodes.
	maxAdviceAge = 5 * time.Second
)

// A Scheduler turns operations into grants.
type Scheduler struct {
	state   *state.State
	upkeep  *upkeep.Controller
	log     *slog.Logger
	budget  fleet.Budget
	workers sync.WaitGroup

	// The following fields are used only within transactions, so the state's lock guards them.
	// notes are by operation and node. ready holds no items: each round fills its array anew.
	notes map[string]map[string]*note
	ready []item
}

// A note is what the scheduler remembers of a node change from round to round.
type note struct {
	// estimate is the plan as of a version of the node, under a policy and frameworks' advice.
	estimate change.Change
	version  int64
	policy   change.Policy
	advice   change.Advice
	// advised is when the frameworks' advice was last looked at.
	advised time.Time
	// rank is the change's place in this round's queue.
	rank rank
	// stuckSince is when a floor began to hold the node back, or zero.
	stuckSince time.Time
	// noOp is true if the change was granted as one that changes nothing.
	noOp bool
	// wrongEstimate is true if the node has had to wait where the estimate saw no
	// cause. It does not count as quick again, or two such would swap for ever.
	wrongEstimate bool
	// yielded is true if the node has given its place up because it could only wait.
	yielded bool
	// cordoning is true while attrctl itself is carrying the change out.
	cordoning bool
}

// New returns a scheduler. budget applies to operations that name none.
func New(s *state.State, up *upkeep.Controller, log *slog.Logger, budget fleet.Budget) *Scheduler {
	return &Scheduler{state: s, upkeep: up, log: log, budget: budget, notes: map[string]map[string]*note{}}
}

// Run has a round after each write, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.workers.Wait()
	for {
		backoff.Sleep(ctx, period, s.state.Written())
		if ctx.Err() != nil {
			return
		}
		began := time.Now()
		if err := s.Round(ctx); err != nil {
			s.log.Error("operations are held up", "error", err)
		}
		// In a large rollout every report asks for a round. They get their turn at
		// the lock in between, and the next round deals with all of them.
		time.Sleep(min(6*time.Since(began), maxRest))
	}
}

// Round ends what is done, and starts what may start.
func (s *Scheduler) Round(ctx context.Context) error {
	return s.state.Write(func(tx *state.Tx) {
		maps.DeleteFunc(s.notes, func(id string, _ map[string]*note) bool {
			op := tx.Operation(id)
			return op == nil || op.State.Ended()
		})
		tx.SettleEvictions()
		unfinished := tx.Unfinished()
		if len(unfinished) == 0 {
			return
		}
		r := s.newRound(tx, time.Now())
		for _, op := range unfinished {
			r.endPause(op)
			r.refuseMissingHooks(op)
			r.noteConsent(tx.Operation(op.ID))
		}
		r.settleCordons(ctx)
		ready := s.ready[:0]
		unfinished = firstThose(tx.Unfinished(), urgent)
		for i, op := range unfinished {
			if !r.conclude(op) {
				ready = r.appendReady(ready, op, i == len(unfinished)-1)
			}
		}
		if len(ready) > 0 {
			r.admit(ready)
		}
		clear(ready)
		s.ready = ready
	})
}

// urgent reports whether op is a drain that does not just wait for tasks. It goes ahead of other changes.
func urgent(op *state.Operation) bool {
	return op.Intent.Action == fleet.Drain && (op.Request.Tasks == change.Evict || op.Request.Tasks == change.Move)
}

// firstThose returns a list in its order, but with those that match ahead of the rest.
func firstThose[T any](list []T, matches func(T) bool) []T {
	var first, rest []T
	for _, x := range list {
		if matches(x) {
			first = append(first, x)
		} else {
			rest = append(rest, x)
		}
	}
	return append(first, rest...)
}

// A round is one look at everything that is waiting.
type round struct {
	scheduler *Scheduler
	tx        *state.Tx
	now       time.Time
	// These are worked out on first use.
	stoppedByHarm func() map[string]string
	floors        func() *floor.Counter
	members       func() map[string]map[string]bool
	subclusters   func() *subcluster.Snapshot
	requests      map[string]floor.Request  // by operation
	unrecovered   map[string]floor.Obstacle // by operation

	// ahead is, for each node, the earliest unfinished change of it.
	ahead map[string]item
	// pastCanary holds the operations that have changed one node with no harm.
	pastCanary map[string]bool
	// uncordoned holds the changes whose cordon has yet to reach the master.
	uncordoned map[*note]bool

	// These count the grants that stand, those of this round included.
	granted      int
	vanished     *state.Node                  // the first of them that has
	idle         []*state.Node                // those that may yield, or are about to end
	bySubcluster map[string]int               // those that leave or join too
	canaries     map[string][]*state.Node     // by operation
	evictors     map[change.Job][]*state.Node // whose turn it is

	// full holds the word on an operation's full budget, which thousands of nodes may share.
	full map[string]wait
	// makingWayFor is the urgent drain for which nodes are giving their places up.
	makingWayFor *state.Operation

	// obstacles are the floors that hold nodes back, and pauses what they lead to, by
	// operation. progressing holds the operations that have a node which is not stuck.
	obstacles   map[*note]floor.Obstacle
	pauses      map[string]pause
	progressing map[string]bool
}

func (s *Scheduler) newRound(tx *state.Tx, now time.Time) *round {
	return &round{
		scheduler: s, tx: tx, now: now,
		stoppedByHarm: sync.OnceValue(func() map[string]string { return subcluster.StoppedByHarm(tx.View) }),
		floors:        sync.OnceValue(func() *floor.Counter { return tx.Floors(now) }),
		members:       sync.OnceValue(func() map[string]map[string]bool { return membersOf(tx.View) }),
		subclusters:   sync.OnceValue(func() *subcluster.Snapshot { return subcluster.NewSnapshot(tx.View) }),
		unrecovered:   map[string]floor.Obstacle{},
		requests:      map[string]floor.Request{},
		ahead:         map[string]item{},
		pastCanary:    map[string]bool{},
		uncordoned:    map[*note]bool{},
		bySubcluster:  map[string]int{},
		canaries:      map[string][]*state.Node{},
		evictors:      map[change.Job][]*state.Node{},
		full:          map[string]wait{},
		obstacles:     map[*note]floor.Obstacle{},
		pauses:        map[string]pause{},
		progressing:   map[string]bool{},
	}
}

// A wait says why a change cannot start, and which command would help. The zero value lets it.
type wait struct{ why, hint string }

func (r *round) explain(it item, w wait) { r.tx.Explain(it.op.ID, it.change, w.why, w.hint) }

// waitFor returns the wait for the end of n's grant.
func waitFor(n *state.Node, why string) wait {
	if n.Vanished() {
		return wait{why, "attrctl op release " + n.Grant.Operation() + " " + n.Name}
	}
	return wait{why, "attrctl nodes " + n.Name}
}

// An item is a node change with all that belongs to it, as the round found them.
type item struct {
	op     *state.Operation
	change *state.NodeChange
	node   *state.Node // nil if it has been forgotten
	note   *note
}

func (r *round) item(op *state.Operation, c *state.NodeChange) item {
	notes := r.scheduler.notes[op.ID]
	if notes == nil {
		notes = map[string]*note{}
		r.scheduler.notes[op.ID] = notes
	}
	it := item{op, c, r.tx.Node(c.Node), notes[c.Node]}
	if it.note == nil {
		it.note = &note{}
		notes[c.Node] = it.note
	}
	return it
}

// itemOf returns the item behind a grant that stands.
func (r *round) itemOf(n *state.Node) item { return r.item(r.tx.ChangeOf(n)) }

func (it item) intent() fleet.Intent  { return it.op.IntentOf(it.change) }
func (it item) policy() change.Policy { return it.op.PolicyOf(it.change) }
func (it item) target() change.Target { return it.intent().Target(it.node.Spec) }
func (it item) pending() bool         { return it.change.State == operation.Pending }

// estimate brings the server's estimate of the plan up to date. A refusal counts as
// a plan with nothing to wait for: the node will be quick to say so.
func (r *round) estimate(it item) {
	n, policy := it.node, it.policy()
	if n.Agent == nil {
		return
	}
	var advice change.Advice
	if it.note.advised = r.now; len(r.tx.Frameworks().All) > 0 {
		advice = r.tx.Advice(n, it.target())
	}
	if it.outdated() || !advice.Equal(it.note.advice) {
		it.note.estimate, _ = n.Estimate(it.target(), policy, advice)
		it.note.version, it.note.policy, it.note.advice = n.Version, policy, advice
	}
}

// outdated reports whether the node or its policy has changed since the estimate.
func (it item) outdated() bool {
	return it.note.version != it.node.Version || it.note.policy != it.policy()
}

// evicts reports whether the node is expected to be drained. A plan that evicts does so with all of its tasks.
func (it item) evicts() bool {
	tasks := it.note.estimate.Tasks
	return len(tasks) > 0 && tasks[0].Action == change.Evict
}

// urgent reports whether the change goes ahead of others. A drain that has given its place up is not
// urgent while it could still only wait with no end set, or it would take that place straight back.
func (it item) urgent() bool {
	return urgent(it.op) && (!it.note.yielded || it.quick() || it.policy().Tasks == change.Evict)
}

// quick reports whether the node should get through without waiting for any task.
func (it item) quick() bool {
	switch {
	case it.note.wrongEstimate:
		return false
	case it.evicts():
		return it.note.policy.EvictAfter == 0
	}
	return !slices.ContainsFunc(it.note.estimate.Tasks, func(t change.Affected) bool { return t.Action == change.Wait })
}

// noOp reports whether the change asks only for what holds already. Such a node
// proves nothing as a canary, and risks nothing by not waiting for one.
func (it item) noOp() bool {
	in := it.intent()
	return it.note.estimate.Method == change.None && !in.AcceptFiles && in.Action == ""
}

// A rank says which changes get a place first.
type rank int

const (
	urgentDrain rank = iota
	heldNode
	quickChange
	// A drain that has given its place up gets it back before a change that would keep it for long.
	yieldedDrain
	slowChange
)

func (it item) rank() rank {
	switch {
	case it.urgent():
		return urgentDrain
	case !it.pending():
		return heldNode
	case it.quick():
		return quickChange
	case urgent(it.op):
		return yieldedDrain
	}
	return slowChange
}

// queue estimates each plan, and sorts the items by rank, then by operation, and then by how many tasks they affect.
func (r *round) queue(items []item) {
	for _, it := range items {
		if it.outdated() || r.now.Sub(it.note.advised) >= maxAdviceAge {
			r.estimate(it)
		}
		it.note.rank = it.rank()
	}
	slices.SortStableFunc(items, func(a, b item) int {
		return cmp.Or(
			cmp.Compare(a.note.rank, b.note.rank),
			cmp.Compare(a.op.Order, b.op.Order),
			cmp.Compare(len(a.note.estimate.Tasks), len(b.note.estimate.Tasks)),
		)
	})
}
