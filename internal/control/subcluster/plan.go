package subcluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/words"
)

const maxSubclusters = 5000

// A request is what an operator asks of some sub-clusters.
type request struct {
	// summary describes the request. If it is empty, the changes do.
	summary string
	// definitions holds nil for a sub-cluster to delete.
	definitions map[string]*fleet.Definition
	// members overrule placement, this once.
	members map[string][]string
	// move is true if the definitions are only what the moves lead to, and are not stored ahead of them.
	move bool
	// tasks is the task policy that the request names, if any.
	tasks change.Action
	// undoes is the operation that is being reversed, if any.
	undoes   *state.Operation
	warnings []string
}

func (r request) names(subcluster string) bool {
	_, ok := r.definitions[subcluster]
	return ok
}

// plan returns the operation for r. It carries the definitions that r gives, so that
// the two are stored in one commit.
func (s *Snapshot) plan(by auth.Identity, r request) (*state.Draft, error) {
	d := &state.Draft{}
	d.Regrouping = &state.Regrouping{Before: map[string]state.PreviousState{}, Move: r.move}
	next, err := s.redefine(d, by, r)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	if by.Kind == auth.Automation {
		d.Regrouping.Author = by
		s.limits[by.Prefix] = s.limitFor(by) // a request is held to its own token, even if the prefix has a larger one
	}
	placement, sizings := s.placeFor(r, next)
	if err := cmp.Or(s.checkScope(by, r, next, placement), s.holdToLimit(by, &r, next, &placement)); err != nil {
		return nil, err
	}
	adviser := s.adviserAfter(placement.Moves)
	moved := s.addMoves(d, r, next, placement.Moves)
	s.takeOver(d, by, r, moved)

	var changes []string
	for _, name := range slices.Sorted(maps.Keys(next)) {
		old, c := s.all[name], next[name]
		was := old.Defined()
		if r.move && r.names(name) {
			was = old.Expected()
		}
		verb := describeChange(was, c.Defined())
		if verb != "" || moved[name] {
			d.Regrouping.Before[name] = state.PreviousState{Definition: was, Members: s.memberNames(name), After: state.Digest(c.Defined())}
		}
		if !r.names(name) {
			continue
		}
		if verb != "" {
			changes = append(changes, verb+" "+name)
			d.Regrouping.Changes = append(d.Regrouping.Changes, describeDifference(name, was, c.Defined()))
		}
		if verb == "delete" {
			d.Regrouping.Deletes = append(d.Regrouping.Deletes, name)
		}
		if moved[name] {
			d.Regrouping.Halts = append(d.Regrouping.Halts, name)
		}
		if !r.move {
			c.Sizing.Wanted, c.Sizing.Members = sizings[name].Wanted, sizings[name].Members
			give(d, old, c, verb != "" || moved[name])
		}
		d.Warnings = append(d.Warnings, s.warnings(name, sizings[name].Wanted, placement.Short[name])...)
		d.Warnings = append(d.Warnings, adviser.advise(c, r.undoes == nil && !r.move && (verb == "create" || verb == "change"))...)
	}
	d.Warnings = append(d.Warnings, r.warnings...)
	d.Summary = cmp.Or(r.summary, "sub-clusters: "+cmp.Or(api.ListSome(changes), "no definition changes"))
	return d, nil
}

// give has d store c in the place of old, which may be nil, unless that would make no difference.
func give(d *state.Draft, old, c *state.Subcluster, changes bool) {
	if changes || old != nil && (old.Halted != "" || len(old.Skipped) > 0 || describeChange(old.Expected(), c.Defined()) != "") {
		d.Subclusters = append(d.Subclusters, c)
	}
	for _, version := range []*state.Subcluster{old, c} {
		if _, ok := quotaOf(version); ok {
			d.Regrouping.Roles = append(d.Regrouping.Roles, version.Definition.Role)
		}
	}
}

// addMoves gives d a change for each move, and returns the sub-clusters that they concern.
func (s *Snapshot) addMoves(d *state.Draft, r request, next map[string]*state.Subcluster, moves []fleet.Move) map[string]bool {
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
func (s *Snapshot) placeFor(r request, next map[string]*state.Subcluster) (fleet.Placement, map[string]state.Sizing) {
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
	s.share(next, groups)
	placement := s.place(next, groups, true)
	placement.Moves = slices.DeleteFunc(placement.Moves, func(m fleet.Move) bool { return !r.names(m.From) && !r.names(m.To) })
	if slices.ContainsFunc(groups, func(g fleet.Group) bool { return r.names(g.Name) && placement.Short[g.Name] > 0 }) {
		placement = s.placeFailed(r, groups, placement)
	}
	return placement, sizings
}

// placeFailed fills what a placement leaves short with the free nodes that have just failed
// a change or run out of time. attrctl avoids them, but an operator may ask for another try.
func (s *Snapshot) placeFailed(r request, groups []fleet.Group, first fleet.Placement) fleet.Placement {
	to := map[string]string{}
	for _, m := range first.Moves {
		to[m.Node] = m.To
	}
	nodes, failed := slices.Clone(s.nodes), map[string]bool{}
	for i := range nodes {
		n := &nodes[i]
		if name, moves := to[n.Name]; moves {
			n.Subcluster, n.Moving, n.Label = name, true, ""
		} else if n.Failed && n.Subcluster == "" {
			n.Failed, failed[n.Name] = false, true
		}
	}
	if len(failed) == 0 {
		return first
	}
	for _, m := range fleet.Place(groups, nodes, true).Moves {
		if failed[m.Node] && r.names(m.To) {
			first.Moves = append(first.Moves, m)
			first.Short[m.To]--
		}
	}
	slices.SortFunc(first.Moves, func(a, b fleet.Move) int { return cmp.Compare(a.Node, b.Node) })
	return first
}

// redefine returns all of the sub-clusters as r would have them.
func (s *Snapshot) redefine(d *state.Draft, by auth.Identity, r request) (map[string]*state.Subcluster, error) {
	const mostErrors = 10
	next := maps.Clone(s.all)
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(r.definitions)) {
		definition, old := r.definitions[name], s.all[name]
		if old == nil && definition == nil {
			continue
		}
		rec := state.SubclusterRecord{Name: name, Key: s.view.SubclusterKey(), Deleting: definition == nil}
		if by.Kind == auth.Automation {
			rec.ByAutomation, rec.Author = true, by
		}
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
	return next, cmp.Or(errors.Join(errs...), checkTogether(next, r.move))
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

// checkTogether refuses definitions that contradict each other. A list keeps a node that
// is being moved out of it, since that may not happen; only another move may take such a node.
func checkTogether(all map[string]*state.Subcluster, move bool) error {
	if len(all) > maxSubclusters {
		return fmt.Errorf("that makes %d sub-clusters, and the limit is %d", len(all), maxSubclusters)
	}
	expected, stored, quotaBy := lists{}, lists{}, map[string]*state.Subcluster{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		c := all[name]
		err := expected.add(name, c.Group.Nodes)
		if !move && !c.Deleting {
			err = cmp.Or(err, stored.add(name, c.Definition.Nodes))
		}
		if err != nil {
			return err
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

// lists holds, by node, the sub-cluster that names it.
type lists map[string]string

func (l lists) add(name string, nodes []string) error {
	for _, node := range nodes {
		if other, taken := l[node]; taken {
			return fmt.Errorf("%s is named by both %q and %q, and a node is in one sub-cluster at most", node, other, name)
		}
		l[node] = name
	}
	return nil
}

// warnings tells of what an operation leaves undone.
func (s *Snapshot) warnings(name string, wanted, short int) (warnings []string) {
	if short > 0 {
		warnings = append(warnings, fmt.Sprintf("%s wants %s and is short of %d: too few eligible nodes are free, and "+
			"it gets more as they come, or from an elastic sub-cluster that has had them for its cool-down", name, words.Counted(wanted, "node"), short))
	}
	if len(s.leaving[name]) > 0 || slices.ContainsFunc(s.members[name], func(n *fleet.Node) bool { return n.Moving }) {
		warnings = append(warnings, "an earlier operation is still moving nodes of "+name+"; see `attrctl op list`")
	}
	return warnings
}

// Define plans for some definitions to hold. With prune, it deletes the others that by owns.
func (s *Snapshot) Define(by auth.Identity, definitions map[string]api.Definition, prune bool, tasks change.Action) (*state.Draft, error) {
	if definitions == nil {
		return nil, fault.Invalid.Errorf("give subclusters; to ask for none, give {}")
	}
	r := request{definitions: map[string]*fleet.Definition{}, tasks: tasks}
	for name := range s.all {
		if prune && by.Owns(name) {
			r.definitions[name] = nil
		}
	}
	for name, d := range definitions {
		r.definitions[name] = new(definitionOf(d))
	}
	return s.plan(by, r)
}

// Delete plans for a sub-cluster's nodes to go back to the free pool.
func (s *Snapshot) Delete(by auth.Identity, name string, tasks change.Action) (*state.Draft, error) {
	if s.gone(s.all[name]) {
		return nil, errNoSubcluster(name)
	}
	return s.plan(by, request{definitions: map[string]*fleet.Definition{name: nil}, tasks: tasks})
}

// Resize plans for another number of members. A min or a max that is left out stays as it is.
func (s *Snapshot) Resize(by auth.Identity, name string, to api.Sizing, tasks change.Action) (*state.Draft, error) {
	d := s.all[name].Defined()
	switch {
	case d == nil:
		return nil, errNoSubcluster(name)
	case to == api.Sizing{}:
		return nil, fault.Invalid.Errorf("give a size, or min and max")
	case to.Size != nil:
		d.Min, d.Max, d.Target, d.Cooldown = nil, nil, "", ""
	}
	d.Nodes, d.All, d.Size = nil, false, (*int)(to.Size)
	d.Min, d.Max = cmp.Or((*int)(to.Min), d.Min), cmp.Or((*int)(to.Max), d.Max)
	return s.plan(by, request{definitions: map[string]*fleet.Definition{name: d}, tasks: tasks})
}

// Move plans for nodes to go to a sub-cluster, or with "" to the free pool. Lists and
// sizes follow each node, or else placement would undo the move.
func (s *Snapshot) Move(by auth.Identity, nodes []string, to string) (*state.Draft, error) {
	target := s.all[to]
	if to != "" && target.Defined() == nil {
		return nil, errNoSubcluster(to)
	}
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	r := request{
		summary:     "move " + api.ListSome(nodes) + " to " + cmp.Or(to, "the free pool"),
		definitions: map[string]*fleet.Definition{},
		members:     map[string][]string{},
		move:        true,
	}
	leaving, joining := map[string][]string{}, []string(nil)
	for _, name := range nodes {
		n, err := s.view.FindNode(name)
		if err == nil && target != nil {
			err = s.checkEligible(target, name)
		}
		if err != nil {
			return nil, err
		}
		from := s.membership(n).Subcluster
		if to == "" && s.wouldRejoin(n, s.all[from]) {
			return nil, fault.Conflict.Errorf("%s would take %s straight back; "+
				"lower its size or max with `attrctl subcluster resize`, or cordon the node first", from, name)
		}
		if from != to {
			leaving[from], joining = append(leaving[from], name), append(joining, name)
		}
	}
	for from, nodes := range leaving {
		s.shift(r, from, nodes, -len(nodes))
	}
	s.shift(r, to, joining, len(joining))
	if target != nil && target.Definition.Max != nil && len(r.members[to]) > target.Group.Max {
		return nil, fault.Conflict.Errorf("that takes %s past its max of %d; raise it with `attrctl subcluster resize`", to, target.Group.Max)
	}
	return s.plan(by, r)
}

// wouldRejoin reports whether n's sub-cluster is short of members, and would pick n from the free pool.
func (s *Snapshot) wouldRejoin(n *state.Node, c *state.Subcluster) bool {
	if c == nil || c.Group.Named {
		return false
	}
	g, _ := s.size(c)
	freed := s.profile(n)
	freed.Moving, freed.Failed = false, false
	return g.All || s.load(c).Nodes < g.Want && g.Obstacle(&freed) == ""
}

// shift adds a count of nodes to a sub-cluster in r, or with a negative one takes them out.
func (s *Snapshot) shift(r request, name string, nodes []string, count int) {
	c := s.all[name]
	if c == nil || count == 0 {
		return
	}
	was := state.PreviousState{Definition: c.Expected(), Members: s.memberNames(name)}
	members := fleet.Definition{Nodes: append([]string{}, was.Members...)}
	r.definitions[name], r.members[name] = nil, was.Follow(members, nodes, count, 0).Nodes
	if was.Definition != nil {
		r.definitions[name] = new(was.Follow(*was.Definition, nodes, count, 0))
	}
}

// Undo plans the way back to the definitions and the members that an operation found.
func (s *Snapshot) Undo(by auth.Identity, done *state.Operation) (*state.Draft, error) {
	r := request{
		undoes:      done,
		definitions: map[string]*fleet.Definition{},
		members:     map[string][]string{},
	}
	before := done.Regrouping.Before
	switch {
	case before == nil:
		return nil, fault.Conflict.Errorf("attrctl started %s to keep to a definition, and would do so again; "+
			"change the sub-cluster instead", done.ID)
	case len(before) == 0, done.IsMove() && done.Find(func(c *state.NodeChange) bool { return c.InEffect() }) == nil:
		return nil, fault.Conflict.Errorf("%s changed nothing, so there is nothing to undo", done.ID)
	}
	left := done.Left()
	for name, was := range before {
		if now := state.Digest(s.all[name].Defined()); now != left[name] && now != state.Digest(was.Definition) {
			return nil, fault.Conflict.Errorf("sub-cluster %q has been changed since %s; undo the later operation first", name, done.ID)
		}
		r.definitions[name], r.members[name] = was.Definition, nil
		for _, member := range was.Members {
			n := s.view.Node(member)
			if n == nil || !n.Enrolled() || was.Definition == nil {
				continue
			}
			at := s.membership(n).Subcluster
			if _, ours := before[at]; ours || at == "" {
				r.members[name] = append(r.members[name], member)
			} else {
				r.warnings = append(r.warnings, fmt.Sprintf("%s has joined %s since, and does not return to %s", member, at, name))
			}
		}
	}
	slices.Sort(r.warnings)
	return s.plan(by, r)
}

func definitionOf(d api.Definition) fleet.Definition {
	return fleet.Definition{
		From: d.From, Nodes: d.Nodes, Size: (*int)(d.Size), Min: (*int)(d.Min), Max: (*int)(d.Max), All: d.All, Spread: d.Spread,
		Attributes: d.Attributes, Role: d.Role, RoleOnly: d.RoleOnly, Static: d.Static, Quota: fleet.Quota(d.Quota), Weight: d.Weight,
		Tasks: d.Tasks, Deadline: d.Deadline, EvictAfter: d.EvictAfter, MaxUnavailable: d.MaxUnavailable,
		ReplaceAfter: d.ReplaceAfter, Target: d.Target, Cooldown: d.Cooldown, Labels: d.Labels,
	}
}

func describeDefinition(d fleet.Definition) api.Definition {
	sizing := api.Sizing{Size: (*api.Count)(d.Size), Min: (*api.Count)(d.Min), Max: (*api.Count)(d.Max)}
	return api.Definition{
		From: d.From, Nodes: d.Nodes, Sizing: sizing, All: d.All, Spread: d.Spread,
		Attributes: d.Attributes, Role: d.Role, RoleOnly: d.RoleOnly, Static: d.Static, Quota: api.Quota(d.Quota), Weight: d.Weight,
		Tasks: d.Tasks, Deadline: d.Deadline, EvictAfter: d.EvictAfter, MaxUnavailable: d.MaxUnavailable,
		ReplaceAfter: d.ReplaceAfter, Target: d.Target, Cooldown: d.Cooldown, Labels: d.Labels,
	}
}
