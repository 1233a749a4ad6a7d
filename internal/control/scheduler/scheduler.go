// Package scheduler decides who gets a grant next. Each round is one transaction,
// which ends the operations that are done and starts what the budgets allow.
package scheduler

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/backoff"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/restart"
)

const (
	// period is the longest between two rounds, since deadlines pass without a write.
	period = 500 * time.Millisecond
	// maxRest bounds the pause that follows a round.
	maxRest = 20 * time.Millisecond
)

// Cordons deactivates the agents of cordoned nodes.
type Cordons interface {
	KeepCordon(ctx context.Context, node string) error
}

// Config is what a scheduler needs.
type Config struct {
	State   *state.State
	Cordons Cordons
	Log     *slog.Logger
	// Budget applies to operations that name none.
	Budget fleet.Budget
	// ReplacementWait is the state's, for messages.
	ReplacementWait time.Duration
}

// A Scheduler turns operations into grants.
type Scheduler struct {
	config  Config
	workers sync.WaitGroup
	// notes are by operation and node. They are used only within transactions, so
	// the state's lock guards them.
	notes map[string]map[string]*note
}

// A note is what the scheduler remembers of a node change from round to round.
type note struct {
	// estimate is the plan as of a version of the node, and under a policy.
	estimate restart.Change
	version  int64
	policy   restart.Policy
	// jobs are those that the node had at jobsVersion.
	jobs        []state.Job
	jobsVersion int64
	// noOp is true if the change was granted as one that changes nothing.
	noOp bool
	// wrongEstimate is true if the node has had to wait where the estimate saw no
	// cause. It does not count as quick again, or two such would swap for ever.
	wrongEstimate bool
	// cordoning is true while attrctl itself is carrying the change out.
	cordoning bool
}

// New returns a scheduler.
func New(c Config) *Scheduler { return &Scheduler{config: c, notes: map[string]map[string]*note{}} }

// Run has a round after each write, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.workers.Wait()
	for {
		backoff.Sleep(ctx, period, s.config.State.Written())
		if ctx.Err() != nil {
			return
		}
		began := time.Now()
		if err := s.Round(ctx); err != nil {
			s.config.Log.Error("operations are held up", "error", err)
		}
		// In a large rollout every report asks for a round. They get their turn at
		// the lock in between, and the next round deals with all of them.
		time.Sleep(min(6*time.Since(began), maxRest))
	}
}

// Round ends what is done, and starts what may start.
func (s *Scheduler) Round(ctx context.Context) error {
	return s.config.State.Update(func(tx *state.Tx) error {
		maps.DeleteFunc(s.notes, func(id string, _ map[string]*note) bool {
			op := tx.Operation(id)
			return op == nil || op.State.Ended()
		})
		r := s.newRound(tx)
		var ready []item
		for _, op := range tx.Unfinished() {
			if Conclude(tx, op) {
				continue
			}
			items, err := r.sift(ctx, op)
			if err != nil {
				return err
			}
			ready = append(ready, items...)
		}
		if len(ready) == 0 {
			return nil
		}
		r.countGrants()
		return r.admit(ready)
	})
}

// A round is one look at everything that is waiting.
type round struct {
	scheduler *Scheduler
	tx        *state.Tx
	// stoppedByHarm is worked out on first use.
	stoppedByHarm func() map[string]string

	// ahead is, for each node, the earliest unfinished change of it.
	ahead map[string]item
	// pastCanary holds the operations that have changed one node with no harm.
	pastCanary map[string]bool

	// These count the grants that stand, those of this round included.
	granted      int
	vanished     *state.Node               // the first of them that has
	bySubcluster map[string]int            // those that leave or join too
	canaries     map[string][]*state.Node  // by operation
	evictors     map[state.Job]*state.Node // whose turn it is

	// full holds the word on an operation's full budget, which thousands of nodes may share.
	full map[string]wait
	// running caches the counts of jobs' tasks.
	running map[state.Job]int
}

func (s *Scheduler) newRound(tx *state.Tx) *round {
	return &round{
		scheduler: s, tx: tx,
		stoppedByHarm: sync.OnceValue(func() map[string]string { return subcluster.StoppedByHarm(tx.View) }),
		ahead:         map[string]item{},
		pastCanary:    map[string]bool{},
		bySubcluster:  map[string]int{},
		canaries:      map[string][]*state.Node{},
		evictors:      map[state.Job]*state.Node{},
		full:          map[string]wait{},
		running:       map[state.Job]int{},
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
