package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// restPerNode spaces surveys out in a large fleet, to 4 s at 10,000 nodes. Each
// looks at every node, and holds every request up meanwhile.
const restPerNode = 400 * time.Microsecond

// reconcile starts the operations that keep sub-clusters to their definitions.
func (e *Engine) reconcile(ctx context.Context) error {
	e.syncShares(ctx)
	if err := e.review(); err != nil {
		return err
	}
	if time.Now().Before(e.subclusters.due) || !e.grouped() {
		return nil
	}
	e.subclusters.due = time.Now().Add(time.Duration(len(e.nodes)) * restPerNode)
	s := e.survey()
	if err := s.tidyRecords(); err != nil {
		return err
	}
	paused := e.pausedSubclusters()
	// Until the nodes have found a new server, the fleet looks emptier than it is.
	starting := time.Since(e.started) < startupWait && slices.ContainsFunc(s.fleet, func(f fleet.Node) bool { return e.nodes[f.Name].status == nil })
	var groups []fleet.Group
	for name, c := range e.subclusters.all {
		g, why := s.size(c, &c.scaler)
		if g.Elastic() && g.Want != c.wanted && !starting {
			e.announce(name, fmt.Sprintf("wants %d node(s), and has %d: %s", g.Want, len(s.members[name]), why))
		}
		c.wanted, c.members, c.decision = g.Want, len(s.members[name]), why
		g.Held = c.Halted != "" || paused[name]
		groups = append(groups, g)
	}
	if starting || e.meta.Freeze.Frozen {
		return nil
	}
	for i := range s.fleet {
		s.fleet[i] = s.unasked(s.fleet[i])
	}
	moves := s.placeUnasked(groups)
	if err := s.endOverrides(); err != nil {
		return err
	}
	return s.start(moves)
}

// unasked returns f as attrctl sees it when it moves nodes by itself. A member
// that an operator has skipped stays, and a node that has run out of time once
// would do so again while it is busy.
func (s *survey) unasked(f fleet.Node) fleet.Node {
	c := s.subclusters.all[f.Subcluster]
	f.Failed = f.Failed || c != nil && slices.Contains(c.Passed, f.Name) || f.Tasks > 0 && !s.nodes[f.Name].Failed.IsZero()
	return f
}

// grouped reports whether there is any sub-cluster, or any member of one.
func (e *Engine) grouped() bool {
	if len(e.subclusters.all) > 0 {
		return true
	}
	for _, n := range e.nodes {
		if n.Spec.Membership.Subcluster != "" {
			return true
		}
	}
	return false
}

// start makes an operation for each sub-cluster, so that a failure stops one only.
func (s *survey) start(moves []fleet.Move) error {
	byOwner := map[string][]fleet.Move{}
	for _, m := range moves {
		owner := cmp.Or(m.To, m.From)
		byOwner[owner] = append(byOwner[owner], m)
	}
	var writes []write
	var ops []*operation
	for _, name := range slices.Sorted(maps.Keys(byOwner)) {
		op := &operation{opRecord: opRecord{By: byAttrctl, Created: s.now, Regrouping: &regrouping{Halts: []string{name}}}}
		var changes []string
		for _, m := range byOwner[name] {
			p := s.addMove(op, s.subclusters.all, m, false)
			for _, side := range []string{m.To, m.From} {
				if c := s.subclusters.all[side]; c != nil {
					p.Options = c.Override.over(p.Options)
				}
			}
			switch m.To {
			case "":
				changes = append(changes, "give back "+m.Node)
			case m.From:
				changes = append(changes, "update "+m.Node)
			default:
				changes = append(changes, "add "+m.Node)
			}
		}
		c := s.subclusters.all[name]
		op.Summary = "sub-cluster " + name + ": " + some(changes)
		op.Request.Reason = cmp.Or(c.decision, fmt.Sprintf("it wants %d node(s), and has %d", c.wanted, s.load(c).Nodes))
		writes, ops = append(writes, s.enqueue(op)...), append(ops, op)
	}
	if err := s.commit(writes...); err != nil {
		return err
	}
	for _, op := range ops {
		for _, p := range op.parts {
			s.announce(op.Regrouping.Halts[0], fmt.Sprintf("%s %s (%s; %s)", p.Node, p.Move, op.Request.Reason, op.ID))
		}
	}
	return nil
}

// announce logs a decision about a sub-cluster.
func (e *Engine) announce(name, decision string) {
	e.Log.Info("sub-cluster", "name", name, "decision", decision)
	e.emit(api.Event{Type: "subcluster", Subcluster: name, Message: decision})
}

// tidyRecords ends the deletions that are done. It starts one if a late
// result has put a node in a sub-cluster that is no more.
func (s *survey) tidyRecords() error {
	var writes []write
	for name, c := range s.subclusters.all {
		if s.vanished(c) {
			writes = append(writes, remove(kindSubcluster, name, func() { delete(s.subclusters.all, name) }))
		}
	}
	for name := range s.members {
		if name != "" && s.subclusters.all[name] == nil {
			c, _, err := newSubcluster(subclusterRecord{
				Name: name, Key: s.SubclusterKey, Deleting: true, Asked: s.nextRevision(),
				Definition: api.Definition{Sizing: api.Sizing{Size: new(api.Count)}},
			})
			if err != nil {
				return err
			}
			writes = append(writes, s.putSubcluster(c))
		}
	}
	return s.commit(writes...)
}
