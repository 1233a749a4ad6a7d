package subcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// restPerNode spaces placements out in a large fleet, to 4 s at 10,000 nodes.
const restPerNode = 400 * time.Microsecond

// A Controller starts the operations that keep sub-clusters to their definitions.
type Controller struct {
	state *state.State

	// These belong to Reconcile. reviewed is the revision up to which operations have
	// been checked for failure, and due is when nodes are next placed.
	reviewed int64
	due      time.Time
}

// NewController returns a controller.
func NewController(s *state.State) *Controller { return &Controller{state: s} }

// Demand notes what an elastic sub-cluster's scheduler has queued.
func (c *Controller) Demand(by auth.Identity, name string, d api.Demand) (summary api.Subcluster, err error) {
	err = c.state.Plan(func(v *state.View) error {
		definition := v.Subcluster(name).Defined()
		if definition == nil {
			return errNoSubcluster(name)
		}
		if definition.Max == nil {
			return fault.Conflict.Errorf("%s is not elastic; run `attrctl subcluster resize %[1]s --max N` first", name)
		}
		d.TTL = cmp.Or(d.TTL, "5m")
		ttl, err := fleet.ParsePeriod("ttl", d.TTL)
		if err != nil {
			return fault.Invalid.Wrap(err)
		}
		if !by.Owns(name) {
			return by.MayNot("post demand for sub-cluster %q", name)
		}
		s := NewSnapshot(v)
		if by.Kind == auth.Automation {
			if err := checkHoldings(by, s.holdings(by, s.all, nil)); err != nil {
				return err
			}
		}
		next := *s.all[name]
		next.Sizing.Demand = state.Demand(d)
		next.Sizing.Scaler.Demand(fleet.Amount{CPUs: d.CPUs, Mem: d.Mem, GPUs: d.GPUs}, d.Nodes, s.load(&next), s.now.Add(ttl))
		summary = s.summary(&next)
		return c.state.Update(func(tx *state.Tx) error {
			tx.NoteSizing(name, next.Sizing)
			return nil
		})
	})
	return summary, err
}

// Reconcile halts the sub-clusters whose operations have failed, sizes the others, and
// starts their moves. Calls must not overlap.
func (c *Controller) Reconcile() error {
	return c.state.Plan(func(v *state.View) error {
		// Placement must see every halt, so it waits for a snapshot that leads to none.
		if changed, err := c.review(v); changed || err != nil {
			return err
		}
		if time.Now().Before(c.due) {
			return nil
		}
		c.due = time.Now().Add(time.Duration(v.NodeCount()) * restPerNode)
		s := NewSnapshot(v)
		if orphaned := s.orphaned(); len(orphaned) > 0 {
			return c.state.Update(func(tx *state.Tx) error { return startDeleting(tx, orphaned) })
		}
		return c.state.Update(s.decide().store)
	})
}

// orphaned names the sub-clusters that are no more, but that a late result has put a node in.
func (s *Snapshot) orphaned() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.members)), func(name string) bool { return name == "" || s.all[name] != nil })
}

func startDeleting(tx *state.Tx, names []string) error {
	for _, name := range names {
		c, _, err := state.NewSubcluster(state.SubclusterRecord{
			Name: name, Key: tx.SubclusterKey(), Deleting: true, Asked: tx.Revision(), Definition: fleet.Definition{Size: new(0)},
		})
		if err != nil {
			return err
		}
		tx.SaveSubcluster(*c)
	}
	return nil
}

// A decision is all that one reconciliation has to write.
type decision struct {
	deleted []string
	sizings map[string]state.Sizing
	// resized are the elastic sub-clusters that want another size than they did.
	resized []string
	// converged return to their own task policies.
	converged []*state.Subcluster
	drafts    []*state.Draft
}

func (s *Snapshot) decide() decision {
	d := decision{sizings: map[string]state.Sizing{}}
	// Until the nodes have found a new server, the fleet looks emptier than it is.
	starting := s.view.StartingUp() && slices.ContainsFunc(s.nodes, func(n fleet.Node) bool { return s.view.Node(n.Name).Status == nil })
	paused := s.paused()
	var groups []fleet.Group
	for name, c := range s.all {
		if s.gone(c) {
			d.deleted = append(d.deleted, name)
			delete(s.all, name)
			continue
		}
		g, sizing := s.size(c)
		if g.Elastic() && g.Want != c.Sizing.Wanted && !starting {
			d.resized = append(d.resized, name)
		}
		g.Held = c.Halted != "" || paused[name]
		groups, d.sizings[name] = append(groups, g), sizing
	}
	if starting || s.view.Freeze().Frozen || len(groups) == 0 {
		return d
	}
	for i := range s.nodes {
		s.nodes[i] = s.unasked(s.nodes[i])
	}
	// Each sub-cluster gets an operation of its own, so that a failure stops one only.
	byOwner := map[string][]fleet.Move{}
	for _, m := range s.placeWithinLimits(groups) {
		owner := cmp.Or(m.To, m.From)
		byOwner[owner] = append(byOwner[owner], m)
	}
	// The loop over moves below must find the overrides of these ended.
	for name, c := range s.all {
		if overrides(c.Override) && s.converged(c) {
			met := *c
			met.Override.Met = true
			s.all[name], d.converged = &met, append(d.converged, &met)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byOwner)) {
		d.drafts = append(d.drafts, s.draft(name, byOwner[name], d.sizings[name]))
	}
	return d
}

// unasked returns n as attrctl sees it when it moves nodes by itself. A member
// that an operator has skipped stays, and a node that has run out of time once
// would do so again while it is busy.
func (s *Snapshot) unasked(n fleet.Node) fleet.Node {
	c := s.all[n.Subcluster]
	skipped := c != nil && slices.Contains(c.Skipped, n.Name)
	n.Failed = n.Failed || skipped || n.Tasks > 0 && !s.view.Node(n.Name).Failed.IsZero()
	return n
}

// converged reports whether c is as its definition says. Stale members must have been marked.
func (s *Snapshot) converged(c *state.Subcluster) bool {
	g, has := c.Group, s.load(c).Nodes
	misplaced := func(n *fleet.Node) bool {
		if g.Named {
			return n.Moving || n.Stale || !slices.Contains(g.Nodes, n.Name)
		}
		return n.Moving || n.Stale || !g.From.Matches(n.Attributes)
	}
	return g.Min <= has && has <= g.Max && len(s.leaving[c.Name]) == 0 && !slices.ContainsFunc(s.members[c.Name], misplaced)
}

// draft returns the operation by which attrctl makes one sub-cluster's moves.
func (s *Snapshot) draft(name string, moves []fleet.Move, sizing state.Sizing) *state.Draft {
	d := &state.Draft{}
	var summary []string
	for _, m := range moves {
		change := s.addMove(d, s.all, m, false)
		for _, side := range []*state.Subcluster{s.all[m.To], s.all[m.From]} {
			if side != nil && overrides(side.Override) {
				change.Defaults = restrain(change.Defaults, side.Override)
			}
		}
		switch m.To {
		case "":
			summary = append(summary, "give back "+m.Node)
		case m.From:
			summary = append(summary, "update "+m.Node)
		default:
			summary = append(summary, "add "+m.Node)
		}
	}
	d.By, d.Regrouping = auth.Attrctl, &state.Regrouping{Halts: []string{name}}
	d.Summary = "sub-cluster " + name + ": " + listSome(summary)
	d.Request.Reason = cmp.Or(sizing.Decision, fmt.Sprintf("it wants %d node(s), and has %d", sizing.Wanted, s.load(s.all[name]).Nodes))
	return d
}

func (d decision) store(tx *state.Tx) error {
	for _, name := range d.deleted {
		tx.DeleteSubcluster(name)
	}
	for name, sizing := range d.sizings {
		tx.NoteSizing(name, sizing)
	}
	for _, name := range d.resized {
		sizing := d.sizings[name]
		announce(tx, name, fmt.Sprintf("wants %d node(s), and has %d: %s", sizing.Wanted, sizing.Members, sizing.Decision))
	}
	for _, c := range d.converged {
		tx.SaveSubcluster(*c)
	}
	for _, draft := range d.drafts {
		op, err := tx.Enqueue(draft)
		if err != nil {
			return err
		}
		for _, c := range op.Changes {
			announce(tx, op.Regrouping.Halts[0], fmt.Sprintf("%s %s (%s; %s)", c.Node, c.Move, op.Request.Reason, op.ID))
		}
	}
	return nil
}

// announce logs a decision about a sub-cluster, and sends it as an event.
func announce(tx *state.Tx, name, message string) {
	tx.Log("sub-cluster", "name", name, "decision", message)
	tx.Emit(state.Event{Type: "subcluster", Subcluster: name, Message: message})
}
