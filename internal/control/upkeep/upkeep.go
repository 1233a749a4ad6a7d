// Package upkeep makes the calls to the master that no grant covers: it keeps
// cordons, reactivates agents after a released grant, and tops roles up.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
)

const (
	// retryAfter follows a call that failed. It also gives a reservation whose reply
	// was lost the time to show in the master's books.
	retryAfter = 5 * time.Second
	// parallelNodes bounds the load on the master.
	parallelNodes = 16
)

// ErrNoNode is returned for a name that no node has any more.
var ErrNoNode = errors.New("it has been forgotten, or has enrolled under another name; see `attrctl nodes`")

// A Controller keeps the master as the nodes' records say.
type Controller struct {
	state  *state.State
	master change.Master
	log    *slog.Logger
	slots  chan struct{} // one for each node that is being seen to

	// mu guards notBefore, which is zero for a node that a call of Reconcile has taken.
	mu        sync.Mutex
	notBefore map[agent]time.Time
}

// An agent has its ID in its key, so that a cordon follows a node to a new ID at once.
type agent struct{ node, id string }

// New returns a controller.
func New(s *state.State, master change.Master, log *slog.Logger) *Controller {
	return &Controller{state: s, master: master, log: log, slots: make(chan struct{}, parallelNodes), notBefore: map[agent]time.Time{}}
}

// Reconcile sees to every node that is due, and returns the first failure. Calls may
// overlap, and share no node.
func (c *Controller) Reconcile(ctx context.Context) error {
	var g errgroup.Group
	for _, n := range c.takeDue() {
		c.slots <- struct{}{}
		g.Go(func() error {
			pause, err := c.reconcileNode(ctx, n)
			<-c.slots
			c.mu.Lock()
			defer c.mu.Unlock()
			c.notBefore[agent{n.Name, n.AgentID}] = time.Now().Add(pause)
			return err
		})
	}
	return g.Wait()
}

// takeDue returns the nodes that need upkeep now, and keeps them from other calls.
func (c *Controller) takeDue() (due []*state.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.notBefore, func(_ agent, at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) })
	var needing []*state.Node
	c.state.Read(func(v *state.View) { needing = needUpkeep(v) })
	for _, n := range needing {
		key := agent{n.Name, n.AgentID}
		if _, wait := c.notBefore[key]; !wait {
			c.notBefore[key] = time.Time{}
			due = append(due, n)
		}
	}
	return due
}

// needUpkeep reads a few fields of each node, which holds the lock no longer than a snapshot would.
func needUpkeep(v *state.View) (needing []*state.Node) {
	for _, nodes := range []iter.Seq[*state.Node]{v.Nodes(), v.Unmanaged()} {
		for n := range nodes {
			if n.NeedsTopUp || n.Grant.NeedsReactivation() || breaksCordon(v, n) {
				needing = append(needing, n)
			}
		}
	}
	return needing
}

// breaksCordon goes by the picture, so a cordon that holds costs the master nothing.
func breaksCordon(v *state.View, n *state.Node) bool {
	if v.CordonedBy(n) == nil {
		return false
	}
	a := v.AgentOf(n)
	return a != nil && !a.Recovering && !a.Deactivated
}

// reconcileNode returns how long to leave n alone.
func (c *Controller) reconcileNode(ctx context.Context, n *state.Node) (time.Duration, error) {
	var broken bool
	var err error
	if c.state.Read(func(v *state.View) { broken = breaksCordon(v, n) }); broken {
		err = c.KeepCordon(ctx, n.Name)
	}
	err = errors.Join(err, c.withNode(ctx, n.Name, c.reactivate), c.withNode(ctx, n.Name, c.topUp))
	if err != nil && !errors.Is(err, ErrNoNode) {
		return retryAfter, fmt.Errorf("%s: %w", n.Name, err)
	}
	return 0, nil
}

// withNode runs call on a node as it is once no other call for it is in flight.
func (c *Controller) withNode(ctx context.Context, name string, call func(context.Context, *state.Node) error) error {
	var n *state.Node
	read := func(v *state.View) { n = v.Node(name) }
	if c.state.Read(read); n == nil {
		return ErrNoNode
	}
	defer n.LockMasterCalls()()
	if c.state.Read(read); n == nil {
		return ErrNoNode
	}
	return call(ctx, n)
}

// KeepCordon deactivates a cordoned node's agent if it is active. An agent that
// the master does not list gets no offers, and is seen to once the picture shows it.
func (c *Controller) KeepCordon(ctx context.Context, name string) error {
	return c.withNode(ctx, name, func(ctx context.Context, n *state.Node) error {
		var holder *state.Node
		if c.state.Read(func(v *state.View) { holder = v.CordonedBy(n) }); n.AgentID == "" || holder == nil {
			return nil
		}
		view, err := c.master.Observe(ctx, n.AgentID, false)
		if err != nil || view.Deactivated {
			return err
		}
		// Mesos keeps the bit for an agent that is unreachable, if it knows of it.
		if err := c.master.Deactivate(ctx, n.AgentID); view.Registered || errors.Is(err, change.ErrDenied) {
			return err
		}
		return nil
	})
}

// LiftCordon returns to service a node that was unmanaged when its uncordon began, even if it has
// enrolled since. The cordon goes last, so a failure leaves it whole.
func (c *Controller) LiftCordon(ctx context.Context, name string) error {
	return c.withNode(ctx, name, func(ctx context.Context, n *state.Node) error {
		view, err := c.master.Observe(ctx, n.AgentID, false) // which brings the picture up to date
		if err != nil {
			return err
		}
		if c.state.Read(func(v *state.View) { _, err = v.UncordonPlan(n) }); err != nil {
			return err
		}
		// For an agent that is unreachable, Mesos clears the bit and then answers with an error.
		if err := c.master.Reactivate(ctx, n.AgentID); err != nil && (view.Registered || errors.Is(err, change.ErrDenied)) {
			return err
		}
		if n.Cordon == nil {
			return nil
		}
		return c.state.Update(func(tx *state.Tx) error {
			if tx.Node(name) == nil {
				return ErrNoNode // the node that has its agent now has taken the cordon over
			}
			tx.LiftCordon(name)
			return nil
		})
	})
}

// reactivate does what the node would have done last, had its grant not been released.
func (c *Controller) reactivate(ctx context.Context, n *state.Node) error {
	g := n.Grant
	if !g.NeedsReactivation() {
		return nil
	}
	if n.Cordon == nil && n.AgentID == g.AgentID() {
		view, err := c.master.Observe(ctx, g.AgentID(), false)
		switch {
		case err != nil || !view.Registered:
			return err
		case view.Drain != "" && !g.Drained(): // someone else's drain, and theirs to end
		case view.Drain != "" && !emptied(n):
			return nil
		default:
			if err := c.master.Reactivate(ctx, g.AgentID()); err != nil {
				return err
			}
		}
	}
	return c.state.Write(func(tx *state.Tx) {
		if now := tx.Node(n.Name); now != nil && now.Grant.NeedsReactivation() {
			tx.RecordReactivated(n.Name)
		}
	})
}

// emptied goes by the node's word: only it can tell that its agent has stopped killing new tasks.
func emptied(n *state.Node) bool {
	if !n.Online() || n.Status == nil || n.Status.Agent == nil {
		return false
	}
	return !n.Status.Agent.Draining && len(n.Status.Agent.Executors) == 0
}

// topUp makes the next reservation call for a role that tasks have held back, or
// for what a framework has unreserved.
func (c *Controller) topUp(ctx context.Context, n *state.Node) error {
	var frozen bool
	c.state.Read(func(v *state.View) { frozen = v.Freeze().Frozen })
	if obstacle, _ := n.Obstacle(state.Offline | state.Granted | state.Finishing); obstacle != 0 || frozen || !n.NeedsTopUp {
		return nil
	}
	spec := n.Spec
	if n.Grant.AwaitsResult() {
		spec.Parked = nil // a released grant may have opened one
	}
	// Tasks may hold on for days, so the master is asked only once the agent shows something free.
	if _, ok := nextReservation(spec, n.Agent.Total, n.WholeAgent().Used()); !ok {
		return nil
	}
	view, err := c.master.Observe(ctx, n.Agent.AgentID, false)
	if err != nil || !view.Agrees(n.Agent.Total) {
		return err
	}
	next, ok := nextReservation(spec, view.Total, view.Used)
	if !ok {
		return nil
	}
	to := "*"
	if next.To != nil {
		to = next.To.Role
	}
	c.log.Info("topping up role", "node", n.Name, "resources", next.Resources.String(), "to", to)
	return c.master.Reserve(ctx, n.Agent.AgentID, next)
}

func nextReservation(spec fleet.Spec, total, used resources.List) (change.ReserveCall, bool) {
	want, _ := spec.Reserve(total) // the node's view gives the reason
	return plan.NextCall(total, used, want)
}
