package subcluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

const maxSubclusters = 5000

// A Request is what an operator asks of some sub-clusters.
type Request struct {
	// summary describes the request. If it is empty, the changes do.
	summary string
	// definitions holds nil for a sub-cluster to delete.
	definitions map[string]*fleet.Definition
	// members overrule placement, this once.
	members map[string][]string
	// undoes is the operation that is being reversed, if any.
	undoes   *state.Operation
	warnings []string
}

func (r Request) names(subcluster string) bool {
	_, ok := r.definitions[subcluster]
	return ok
}

// Plan returns the operation for r. It carries the new definitions, so that the
// two are stored in one commit.
func (s *Snapshot) Plan(by auth.Identity, r Request) (*state.Draft, error) {
	d := &state.Draft{}
	d.Regrouping = &state.Regrouping{Before: map[string]state.PreviousState{}}
	next, err := s.redefine(d, by, r)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	placement, sizings := s.placeFor(r, next)
	if err := s.checkScope(by, r, next, placement); err != nil {
		return nil, err
	}
	moved := s.addMoves(d, r, next, placement.Moves)

	var changes []string
	for _, name := range slices.Sorted(maps.Keys(next)) {
		old, c := s.all[name], next[name]
		change := describeChange(old.Defined(), c.Defined())
		if change != "" || moved[name] {
			d.Regrouping.Before[name] = state.PreviousState{
				Definition: old.Defined(), Members: s.memberNames(name), After: state.Digest(c.Defined()),
			}
		}
		if !r.names(name) {
			continue
		}
		if change != "" {
			changes = append(changes, change+" "+name)
		}
		if change == "delete" {
			d.Regrouping.Deletes = append(d.Regrouping.Deletes, name)
		}
		if moved[name] {
			d.Regrouping.Halts = append(d.Regrouping.Halts, name)
		}
		if change != "" || moved[name] || old != nil && (old.Halted != "" || len(old.Skipped) > 0) {
			c.Sizing.Wanted, c.Sizing.Members = sizings[name].Wanted, sizings[name].Members
			d.Subclusters = append(d.Subclusters, c)
		}
		for _, version := range []*state.Subcluster{old, c} {
			if _, ok := quotaOf(version); ok {
				d.Regrouping.Roles = append(d.Regrouping.Roles, version.Definition.Role)
			}
		}
		d.Warnings = append(d.Warnings, s.warnings(name, sizings[name].Wanted, placement.Short[name])...)
	}
	d.Warnings = append(d.Warnings, r.warnings...)
	d.Summary = cmp.Or(r.summary, "sub-clusters: "+cmp.Or(listSome(changes), "no definition changes"))
	return d, nil
}

// addMoves gives d a change for each move, and returns the sub-clusters that they concern.
func (s *Snapshot) addMoves(d *state.Draft, r Request, next map[string]*state.Subcluster, moves []fleet.Move) map[string]bool {
	moved, calledOff := map[string]bool{}, s.callOffJoins(d, next)
	for _, m := range moves {
		if calledOff[m.Node] {
			// The node stays where it is. Should it join after all, reconciliation frees it.
			m.From = s.view.Node(m.Node).Spec.Membership.Subcluster
			if at := next[m.From]; m.To == "" && (at == nil || !at.Deleting) {
				continue
			}
		}
		c := s.addMove(d, next, m, adopted(r.undoes, m.Node))
		if r.undoes != nil {
			c.Defaults = c.Defaults.WithoutEviction()
		}
		moved[m.From], moved[m.To] = true, true
	}
	return moved
}

// adopted reports whether op, which may be nil, took a node that no sub-cluster had ever labelled.
func adopted(op *state.Operation, node string) bool {
	if op == nil {
		return false
	}
	c := op.Change(node)
	return c != nil && c.Inverse != nil && len(c.Inverse.Edit.Membership.Attributes) == 0
}

// placeFor returns the moves into and out of the sub-clusters that r is about. Other
// elastic ones give up nodes here as they would to reconciliation, which would
// otherwise take them a moment later with no plan shown.
func (s *Snapshot) placeFor(r Request, next map[string]*state.Subcluster) (fleet.Placement, map[string]state.Sizing) {
	var groups []fleet.Group
	sizings, paused := map[string]state.Sizing{}, s.paused()
	for name, c := range next {
		g, sizing := s.size(c)
		if members, pinned := r.members[name]; pinned {
			g.Named, g.Nodes = true, members
		}
		if !r.names(name) {
			g.Held = !g.Elastic() || c.Halted != "" || paused[name]
			g.Want = min(g.Want, s.load(c).Nodes)
		}
		groups, sizings[name] = append(groups, g), sizing
	}
	placement := s.place(next, groups, true)
	placement.Moves = slices.DeleteFunc(placement.Moves, func(m fleet.Move) bool { return !r.names(m.From) && !r.names(m.To) })
	return placement, sizings
}

// redefine returns all of the sub-clusters as r would have them.
func (s *Snapshot) redefine(d *state.Draft, by auth.Identity, r Request) (map[string]*state.Subcluster, error) {
	const mostErrors = 10
	next := maps.Clone(s.all)
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(r.definitions)) {
		definition, old := r.definitions[name], s.all[name]
		if old == nil && definition == nil {
			continue
		}
		rec := state.SubclusterRecord{Name: name, Key: s.view.SubclusterKey(), Deleting: definition == nil}
		rec.ByAutomation = by.Kind == auth.Automation
		var sizing state.Sizing
		if old != nil {
			rec.Definition, rec.Revision, rec.Override, sizing = old.Definition, old.Revision, old.Override, old.Sizing
		}
		if definition != nil {
			rec.Definition = definition.Normalized()
		}
		c, warnings, err := state.NewSubcluster(rec)
		c.Sizing, next[name] = sizing, c
		if err == nil && r.undoes == nil && describeChange(old.Defined(), c.Defined()) != "" {
			d.Warnings = append(d.Warnings, warnings...)
			err = s.checkEligible(c, c.Group.Nodes...)
		}
		if err != nil && len(errs) < mostErrors {
			errs = append(errs, err)
		}
	}
	return next, cmp.Or(errors.Join(errs...), checkTogether(next))
}

func (s *Snapshot) checkEligible(c *state.Subcluster, nodes ...string) error {
	for _, name := range nodes {
		n, err := s.view.FindNode(name)
		if err == nil && !c.Group.From.Matches(n.Profile.Attributes) {
			err = fmt.Errorf("%s does not match from (%s)", name, c.Group.From)
		}
		if err != nil {
			return fault.Invalid.Errorf("sub-cluster %q: %w", c.Name, err)
		}
	}
	return nil
}

// checkTogether refuses definitions that contradict each other.
func checkTogether(all map[string]*state.Subcluster) error {
	if len(all) > maxSubclusters {
		return fmt.Errorf("that makes %d sub-clusters, and the limit is %d", len(all), maxSubclusters)
	}
	namedBy, quotaBy := map[string]string{}, map[string]*state.Subcluster{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		c := all[name]
		for _, node := range c.Group.Nodes {
			if other, taken := namedBy[node]; taken {
				return fmt.Errorf("%s is named by both %q and %q, and a node is in one sub-cluster at most", node, other, name)
			}
			namedBy[node] = name
		}
		if ours, ok := quotaOf(c); ok {
			role := c.Definition.Role
			if theirs, ok := quotaOf(quotaBy[role]); ok && !ours.Equal(theirs) {
				return fmt.Errorf("%q and %q differ on the quota or weight of role %q; give those in one of them only",
					quotaBy[role].Name, name, role)
			}
			quotaBy[role] = c
		}
	}
	return nil
}

// warnings tells of what an operation leaves undone.
func (s *Snapshot) warnings(name string, wanted, short int) (warnings []string) {
	if short > 0 {
		warnings = append(warnings, fmt.Sprintf("%s wants %d node(s) and is short of %d: too few eligible nodes are free, and "+
			"it gets more as they come, or from an elastic sub-cluster that has had them for its cool-down", name, wanted, short))
	}
	if len(s.leaving[name]) > 0 || slices.ContainsFunc(s.members[name], func(n *fleet.Node) bool { return n.Moving }) {
		warnings = append(warnings, "an earlier operation is still moving nodes of "+name+"; see `attrctl op list`")
	}
	return warnings
}

// describeChange returns "" if there is none.
func describeChange(old, next *fleet.Definition) string {
	switch {
	case state.Digest(old) == state.Digest(next):
		return ""
	case old == nil:
		return "create"
	case next == nil:
		return "delete"
	}
	resized := *old
	resized.Size, resized.Min, resized.Max = next.Size, next.Min, next.Max
	if state.Digest(&resized) == state.Digest(next) {
		return "resize"
	}
	return "change"
}
