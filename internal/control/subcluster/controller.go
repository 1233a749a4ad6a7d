package subcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/internal/words"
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
		if err := s.checkDemand(by, s.all[name]); err != nil {
			return err
		}
		next := *s.all[name]
		next.Sizing.Demand = state.Demand(d)
		next.Sizing.Scaler.Demand(cluster.Size{CPUs: d.CPUs, Mem: d.Mem, GPUs: d.GPUs}, d.Nodes, s.load(&next), s.now.Add(ttl))
		summary = s.summary(&next)
		return c.state.Write(func(tx *state.Tx) { tx.NoteSizing(name, next.Sizing) })
	})
	return summary, err
}

// Reconcile halts the sub-clusters whose operations have failed, sizes the others, and
// starts their moves. Calls must not overlap.
func (c *Controller) Reconcile() error {
	var hasWork bool
	if c.state.Read(func(v *state.View) { hasWork = c.hasWork(v) }); !hasWork {
		return nil
	}
	return c.state.Plan(func(v *state.View) error {
		// Placement must see every halt, so it waits for a snapshot that leads to none.
		if changed, err := c.review(v); changed || err != nil {
			return err
		}
		if time.Now().Before(c.due) {
			return nil
		}
		c.due = time.Now().Add(time.Duration(v.NodeCount()) * restPerNode)
		if isUngrouped(v) {
			return nil
		}
		writes, err := NewSnapshot(v).decide()
		return cmp.Or(err, c.state.Write(func(tx *state.Tx) {
			for _, write := range writes {
				write(tx)
			}
		}))
	})
}

// hasWork spares most passes a snapshot.
func (c *Controller) hasWork(v *state.View) bool {
	return !time.Now().Before(c.due) || slices.ContainsFunc(v.History(), c.unreviewed)
}

func (c *Controller) unreviewed(op *state.Operation) bool {
	return op.Regrouping != nil && op.Revision > c.reviewed
}

// isUngrouped reports whether there is no sub-cluster, and no node is in one.
func isUngrouped(v *state.View) bool {
	for n := range v.Nodes() {
		if n.Spec.Membership.Subcluster != "" {
			return false
		}
	}
	return len(v.Subclusters()) == 0
}

// decide returns the writes that keep the sub-clusters to their definitions.
func (s *Snapshot) decide() (writes []func(*state.Tx), err error) {
	// A late result may have put a node in a sub-cluster that is no more.
	for name := range s.members {
		if name != "" && s.all[name] == nil {
			rec := state.SubclusterRecord{Name: name, Key: s.view.SubclusterKey(), Deleting: true, Asked: s.view.Revision()}
			rec.Definition.Size = new(0)
			c, _, err := state.NewSubcluster(rec)
			if err != nil {
				return nil, err
			}
			s.all[name] = c
			writes = append(writes, func(tx *state.Tx) { tx.SaveSubcluster(*c) })
		}
	}
	// Until the nodes have found a new server, the fleet looks emptier than it is.
	unreported := func(n fleet.Node) bool { return s.view.Node(n.Name).Status == nil }
	starting := s.view.StartingUp() && slices.ContainsFunc(s.nodes, unreported)
	for name, c := range s.all {
		if s.gone(c) {
			delete(s.all, name)
			writes = append(writes, func(tx *state.Tx) { tx.DeleteSubcluster(name) })
		}
	}
	// Nodes and tasks that are only out of sight would pass for gone.
	inDoubt := s.view.Doubt() != ""
	groups, sizings := s.groups()
	for _, g := range groups {
		sizing, wanted := sizings[g.Name], s.all[g.Name].Sizing.Wanted
		if inDoubt && g.Elastic() && g.Want < min(wanted, g.Max) {
			continue
		}
		writes = append(writes, func(tx *state.Tx) {
			tx.NoteSizing(g.Name, sizing)
			if g.Elastic() && g.Want != wanted && !starting {
				announce(tx, g.Name, fmt.Sprintf("wants %s, and has %d: %s", words.Counted(g.Want, "node"), sizing.Members, sizing.Decision))
			}
		})
	}
	if starting || inDoubt || s.view.Freeze().Frozen || len(groups) == 0 {
		return writes, nil
	}
	return append(writes, s.decideMoves(groups, sizings)...), nil
}

// groups returns the sub-clusters as attrctl sees them when it moves nodes by itself, and their sizings.
func (s *Snapshot) groups() (groups []fleet.Group, sizings map[string]state.Sizing) {
	sizings, paused := map[string]state.Sizing{}, s.paused()
	for name, c := range s.all {
		g, sizing := s.size(c)
		g.Held = c.Halted != "" || paused[name]
		groups, sizings[name] = append(groups, g), sizing
	}
	s.releaseForFreePool(groups, sizings)
	return groups, sizings
}

func (s *Snapshot) placeUnasked(groups []fleet.Group) []fleet.Move {
	for i := range s.nodes {
		s.nodes[i] = s.unasked(s.nodes[i])
	}
	return s.placeWithinLimits(groups)
}

// decideMoves gives each sub-cluster an operation of its own, so that a failure stops one only.
func (s *Snapshot) decideMoves(groups []fleet.Group, sizings map[string]state.Sizing) (writes []func(*state.Tx)) {
	byOwner := map[string][]fleet.Move{}
	for _, m := range s.placeUnasked(groups) {
		owner := cmp.Or(m.To, m.From)
		byOwner[owner] = append(byOwner[owner], m)
	}
	// One that has converged returns to its own task policy, for these moves too.
	for name, c := range s.all {
		if overrides(c.Override) && s.converged(c) {
			met := *c
			met.Override.Met = true
			s.all[name] = &met
			writes = append(writes, func(tx *state.Tx) { tx.SaveSubcluster(met) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byOwner)) {
		d := s.draft(name, byOwner[name], sizings[name])
		writes = append(writes, func(tx *state.Tx) {
			op := tx.Enqueue(d)
			for _, c := range op.Changes {
				announce(tx, name, fmt.Sprintf("%s %s (%s; %s)", c.Node, c.Move, op.Request.Reason, op.ID))
			}
		})
	}
	return writes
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
		s.addUnaskedMove(d, m)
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
	d.Summary = "sub-cluster " + name + ": " + api.ListSome(summary)
	d.Request.Reason = cmp.Or(sizing.Decision, fmt.Sprintf("it wants %s, and has %d", words.Counted(sizing.Wanted, "node"), s.load(s.all[name]).Nodes))
	return d
}

// addUnaskedMove is addMove under a policy no rougher than that of the request which it finishes.
func (s *Snapshot) addUnaskedMove(d *state.Draft, m fleet.Move) *state.NodeChange {
	change := s.addMove(d, s.all, m, false)
	for _, side := range []*state.Subcluster{s.all[m.To], s.all[m.From]} {
		if side != nil && overrides(side.Override) {
			change.Defaults = restrain(change.Defaults, side.Override)
		}
	}
	return change
}

// announce logs a decision about a sub-cluster, and sends it as an event.
func announce(tx *state.Tx, name, message string) {
	tx.Log("sub-cluster", "name", name, "decision", message)
	tx.Emit(state.Event{Type: "subcluster", Subcluster: name, Message: message})
}

// review carries the news of operations over to their sub-clusters' records, and
// reports whether any has changed.
func (c *Controller) review(v *state.View) (changed bool, err error) {
	all := v.Subclusters()
	for _, op := range v.History() {
		if c.unreviewed(op) {
			noteOverride(all, op)
			noteOutcome(v, all, op)
		}
	}
	err = c.state.Write(func(tx *state.Tx) {
		for name, next := range all {
			old := v.Subcluster(name)
			if next.Halted == old.Halted && next.Override == old.Override && len(next.Skipped) == len(old.Skipped) {
				continue
			}
			changed = true
			tx.SaveSubcluster(*next)
			if old.Halted == "" && next.Halted != "" {
				announce(tx, name, haltNotice(next))
			}
		}
	})
	if err == nil {
		c.reviewed = v.Revision()
	}
	return changed, err
}

// speaksFor reports whether c exists, and no operator has asked for its definition since op.
func speaksFor(op *state.Operation, c *state.Subcluster) bool { return c != nil && c.Asked <= op.Order }

// edit returns a copy of a sub-cluster that takes its place in all.
func edit(all map[string]*state.Subcluster, name string) *state.Subcluster {
	all[name] = new(*all[name])
	return all[name]
}

// noteOutcome halts the sub-clusters of an operation that has failed or been cancelled,
// so that nothing is tried again unasked, and frees them if the operation goes on.
func noteOutcome(v *state.View, all map[string]*state.Subcluster, op *state.Operation) {
	stopped := op.Cancelling && op.State != operation.Succeeded || op.Find(state.Stops) != nil
	if op.IsMove() {
		// No definition asks for what is left of a move, so only harm is a reason to stop.
		stopped = op.Find(harmful) != nil
	}
	skipped := map[string][]string{} // by sub-cluster
	for _, change := range op.Changes {
		if n := v.Node(change.Node); change.Waived && n != nil && !op.IsMove() {
			for _, name := range change.Intent.Subclusters(n.Spec) {
				skipped[name] = append(skipped[name], n.Name)
			}
		}
	}
	for _, name := range op.Regrouping.Halts {
		if c := all[name]; !speaksFor(op, c) || !stopped && c.Halted != op.ID && skipped[name] == nil {
			continue
		}
		c := edit(all, name)
		if stopped {
			c.Halted = cmp.Or(c.Halted, op.ID)
		} else if c.Halted == op.ID {
			c.Halted = ""
		}
		c.Skipped = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Skipped, skipped[name]))))
	}
}

func haltNotice(c *state.Subcluster) string {
	return fmt.Sprintf("no node moves by itself, because %s failed or was cancelled; "+
		"`attrctl op show %[1]s` says why, and `attrctl subcluster resume %s` carries on", c.Halted, c.Name)
}

// noteOverride records op's task policy, as last amended, in the sub-clusters that it changes.
func noteOverride(all map[string]*state.Subcluster, op *state.Operation) {
	if op.IsMove() {
		return // attrctl does not finish one
	}
	next := state.Override{Order: op.Order, Undo: op.Undoes != "", Policy: op.Request.OnlyPolicy()}
	for name := range op.Regrouping.Before {
		if !speaksFor(op, all[name]) {
			continue
		}
		old := all[name].Override
		current := old.Order < next.Order || old.Order == next.Order && !old.Met
		if current && next != old && (overrides(next) || overrides(old)) {
			edit(all, name).Override = next
		}
	}
}

// overrides reports whether o still has a say in follow-up moves.
func overrides(o state.Override) bool { return !o.Met && (o.Undo || o.Policy != operation.Options{}) }

// restrain returns the policy for a follow-up move that would otherwise have this one.
func restrain(policy operation.Options, o state.Override) operation.Options {
	if o.Undo && o.Policy.Tasks == "" {
		policy = policy.WithoutEviction()
	}
	return policy.Restrain(o.Policy)
}

// paused returns the sub-clusters whose operation is paused.
func (s *Snapshot) paused() map[string]bool {
	paused := map[string]bool{}
	for _, op := range s.unfinished {
		if op.Regrouping != nil && op.State == operation.Paused {
			for _, name := range op.Regrouping.Halts {
				paused[name] = true
			}
		}
	}
	return paused
}

func harmful(c *state.NodeChange) bool { return state.Stops(c) && len(c.Harmed) > 0 }

// StoppedByHarm returns, by sub-cluster, the ID of an operation there that harm has
// stopped, unless an operator has asked for the definition since.
func StoppedByHarm(v *state.View) map[string]string {
	stopped := map[string]string{}
	for _, op := range v.History() {
		if op.Regrouping == nil || op.State == operation.Succeeded || op.Find(harmful) == nil {
			continue
		}
		for _, name := range op.Regrouping.Halts {
			if speaksFor(op, v.Subcluster(name)) {
				stopped[name] = cmp.Or(stopped[name], op.ID)
			}
		}
	}
	return stopped
}
