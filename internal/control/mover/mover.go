// Package mover has frameworks move the tasks that nodes are waiting on. It starts each
// replacement first, as a surge that is stored ahead of every call, and it tells nodes
// which of their tasks can be moved now.
package mover

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
)

const (
	// restTime is how long a job is left alone after a refusal, or after someone has rescaled it.
	restTime = 5 * time.Second
	// parallelSurges bounds the calls to frameworks that are open at once.
	parallelSurges = 8
)

// A Controller moves tasks.
type Controller struct {
	state *state.State
	log   *slog.Logger

	// mu guards resting.
	mu      sync.Mutex
	resting map[change.Job]rest
}

// A rest is a pause in the moves of one job.
type rest struct {
	until time.Time
	why   string
}

// New returns a controller.
func New(s *state.State, log *slog.Logger) *Controller {
	return &Controller{state: s, log: log, resting: map[change.Job]rest{}}
}

// Reconcile takes each surge one step further, and begins those that nodes are waiting
// for. Calls must not overlap. What a framework fails to do is shown on the move, and is no error.
func (c *Controller) Reconcile(ctx context.Context) error {
	var surges []state.Surge
	c.state.Read(func(v *state.View) { surges = v.Surges() })
	var g errgroup.Group
	g.SetLimit(parallelSurges)
	for _, s := range surges {
		g.Go(func() error { return c.advance(ctx, s) })
	}
	err := g.Wait()

	var asked []request
	_ = c.state.Write(func(tx *state.Tx) { asked = requests(tx) }) // it stores nothing, and so cannot fail
	if len(asked) == 0 {
		return err
	}
	// Most tasks have to wait, and one snapshot says so for all of them.
	kills := slices.ContainsFunc(asked, func(r request) bool { return r.policy.Kill })
	s := c.snapshot(kills)
	for _, r := range asked {
		if _, due := c.dueCall(s, r); due {
			err = errors.Join(err, c.begin(ctx, r))
			s = c.snapshot(kills)
		}
	}
	return err
}

func (c *Controller) snapshot(kills bool) (s snapshot) {
	_ = c.state.Write(func(tx *state.Tx) { s = snapshotOf(tx, kills) }) // it stores nothing, and so cannot fail
	return s
}

// A request is a task that its node wants moved.
type request struct {
	node   string
	task   *cluster.Task
	policy change.Policy
}

func requests(tx *state.Tx) (all []request) {
	for _, n := range tx.GrantHolders() {
		if !asksForMoves(tx.View, n) {
			continue
		}
		op, c := tx.ChangeOf(n)
		// A node's word counts only for the tasks that the master shows on its agent.
		for _, t := range tx.AgentOf(n).Tasks {
			if slices.Contains(n.Progress.Moving, keyOf(t)) {
				all = append(all, request{n.Name, t, op.PolicyOf(c)})
			}
		}
	}
	return all
}

// asksForMoves reports whether n is waiting for tasks to leave, and no replacement could land on it.
func asksForMoves(v *state.View, n *state.Node) bool {
	if !mayMove(v, n) || !n.Online() || len(n.Progress.Moving) == 0 || v.Cluster().Doubt(time.Now()) != "" {
		return false
	}
	a := v.AgentOf(n)
	return a != nil && a.Deactivated
}

// mayMove reports whether n, which may be nil, has its turn under an operation that moves tasks.
func mayMove(v *state.View, n *state.Node) bool {
	if n == nil || n.Grant.State() != state.GrantActive {
		return false
	}
	op, c := v.ChangeOf(n)
	return !op.Cancelling && op.PolicyOf(c).Tasks == change.Move
}

func keyOf(t *cluster.Task) change.TaskKey {
	return change.TaskKey{FrameworkID: t.Job.Framework, ID: t.ID}
}

// rest pauses the moves of a job.
func (c *Controller) rest(job change.Job, why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(c.resting, func(_ change.Job, r rest) bool { return now.After(r.until) })
	c.resting[job] = rest{now.Add(restTime), why}
}

// whyResting returns "" for a job that is not.
func (c *Controller) whyResting(job change.Job) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.resting[job]; time.Now().Before(r.until) {
		return r.why
	}
	return ""
}
