package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// A regroup is what an operator asks of some sub-clusters.
type regroup struct {
	by Identity
	// summary describes the request. If it is empty, the changes do.
	summary string
	terms   api.Options
	// definitions holds nil for a sub-cluster to delete.
	definitions map[string]*api.Definition
	// members overrule placement, this once.
	members map[string][]string
	// undoes is the operation that is being reversed, if any.
	undoes *operation
}

// plan returns the operation for r. It carries the new definitions, so that the
// two are stored in one commit.
func (s *survey) plan(r regroup) (*operation, error) {
	op := &operation{opRecord: opRecord{
		Request: api.Request{Patch: api.Patch{Options: r.terms}}, Regrouping: &regrouping{Before: map[string]earlier{}},
	}}
	next, err := s.redefine(op, r)
	if err != nil {
		return nil, api.Invalid(err)
	}
	placement, wanted := s.placeFor(r, next)
	if err := s.checkRegroup(r, next, placement); err != nil {
		return nil, err
	}

	moved, withdrawn := map[string]bool{}, s.withdrawJoins(op, next)
	for _, m := range placement.Moves {
		if withdrawn[m.Node] {
			// The node stays where it is. Should it join after all, reconcile frees it.
			m.From = s.nodes[m.Node].Spec.Membership.Subcluster
			if at := next[m.From]; m.To == "" && (at == nil || !at.Deleting) {
				continue
			}
		}
		p := s.addMove(op, next, m, r.undoes.adopted(m.Node))
		if r.undoes != nil && p.Options.Tasks == restart.Evict {
			p.Options.Tasks, p.Options.EvictAfter = restart.Wait, ""
		}
		if _, err := p.terms().Policy(); err != nil {
			return nil, api.Invalid(fmt.Errorf("%s, under its sub-cluster's policy: %w", m.Node, err))
		}
		moved[m.From], moved[m.To] = true, true
	}

	var changes []string
	for _, name := range slices.Sorted(maps.Keys(next)) {
		old, c := s.subclusters.all[name], next[name]
		_, asked := r.definitions[name]
		change := describeChange(old.definition(), c.definition())
		if change != "" || moved[name] {
			op.Regrouping.Before[name] = earlier{old.definition(), s.memberNames(name), digest(c.definition())}
		}
		if !asked {
			continue
		}
		if change == "delete" {
			op.Regrouping.Deletes = append(op.Regrouping.Deletes, name)
		}
		if moved[name] {
			op.Regrouping.Halts = append(op.Regrouping.Halts, name)
		}
		if change != "" || moved[name] || old != nil && (old.Halted != "" || len(old.Passed) > 0) {
			if c.Asked = s.nextRevision(); change != "" {
				c.Revision, changes = c.Asked, append(changes, change+" "+name)
			}
			c.wanted, c.members = wanted[name], len(s.members[name])
			op.with = append(op.with, s.putSubcluster(c))
		}
		op.Regrouping.Roles = append(op.Regrouping.Roles, slices.Concat(old.sharedRole(), c.sharedRole())...)
		op.Warnings = append(op.Warnings, s.warnings(name, wanted[name], placement.Short[name])...)
	}
	op.Summary = cmp.Or(r.summary, "sub-clusters: "+cmp.Or(some(changes), "no definition changes"))
	return op, nil
}

// placeFor returns the moves into and out of the sub-clusters that r is about, and
// how many members each wants. Other elastic ones give up nodes here as they would
// to reconcile, which would otherwise take them a moment later with no plan shown.
func (s *survey) placeFor(r regroup, next map[string]*subcluster) (fleet.Placement, map[string]int) {
	asked := func(name string) bool { _, ok := r.definitions[name]; return ok }
	var groups []fleet.Group
	wanted, paused := map[string]int{}, s.pausedSubclusters()
	for name, c := range next {
		g, _ := s.peek(c)
		if members, pinned := r.members[name]; pinned {
			g.Named, g.Nodes = true, members
		}
		if wanted[name] = g.Want; !asked(name) {
			g.Held, g.Want = !g.Elastic() || c.Halted != "" || paused[name], min(g.Want, s.load(c).Nodes)
		}
		groups = append(groups, g)
	}
	placement := s.place(next, groups, true)
	placement.Moves = slices.DeleteFunc(placement.Moves, func(m fleet.Move) bool { return !asked(m.From) && !asked(m.To) })
	return placement, wanted
}

// redefine returns all of the sub-clusters as r would have them.
func (s *survey) redefine(op *operation, r regroup) (map[string]*subcluster, error) {
	next := maps.Clone(s.subclusters.all)
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(r.definitions)) {
		d, old := r.definitions[name], next[name]
		rec := subclusterRecord{Name: name, Key: s.SubclusterKey, Deleting: d == nil, Meek: r.by.Kind == Automation}
		if old != nil {
			rec.Definition, rec.Revision, rec.Override = old.Definition, old.Revision, old.Override
		} else if d == nil {
			continue
		}
		if d != nil {
			rec.Definition = tidy(*d)
		}
		c, warnings, err := newSubcluster(rec)
		if old != nil {
			c.sizing = old.sizing
		}
		if err == nil && r.undoes == nil && digest(old.definition()) != digest(c.definition()) {
			op.Warnings, err = append(op.Warnings, warnings...), s.checkNamed(c)
		}
		if next[name] = c; err != nil && len(errs) < 10 {
			errs = append(errs, err)
		}
	}
	return next, cmp.Or(errors.Join(errs...), checkTogether(next))
}

func (s *survey) checkNamed(c *subcluster) error {
	for _, name := range c.group.Nodes {
		if err := s.checkEligible(c, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) checkEligible(c *subcluster, name string) error {
	n, err := s.node(name)
	if err == nil && !c.group.From.Matches(n.sighting.facts.Attributes) {
		err = fmt.Errorf("%s does not match from (%s)", name, c.group.From)
	}
	if err != nil {
		return fmt.Errorf("sub-cluster %q: %w", c.Name, err)
	}
	return nil
}

// warnings tells of what an operation leaves undone.
func (s *survey) warnings(name string, wanted, short int) (warnings []string) {
	if short > 0 {
		warnings = append(warnings, fmt.Sprintf("%s wants %d node(s) and is short of %d: too few eligible nodes are free, and it gets more as they come, or from an elastic sub-cluster that has had them for its cool-down", name, wanted, short))
	}
	if len(s.leaving[name]) > 0 || slices.ContainsFunc(s.members[name], func(f *fleet.Node) bool { return f.Moving }) {
		warnings = append(warnings, "an earlier operation is still moving nodes of "+name+"; see `attrctl op list`")
	}
	return warnings
}

// describeChange returns "" if there is none.
func describeChange(old, next *api.Definition) string {
	switch {
	case digest(old) == digest(next):
		return ""
	case old == nil:
		return "create"
	case next == nil:
		return "delete"
	}
	resized := *old
	if resized.Sizing = next.Sizing; digest(&resized) == digest(next) {
		return "resize"
	}
	return "change"
}

// some lists the first few of words.
func some(words []string) string {
	const most = 8
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}
