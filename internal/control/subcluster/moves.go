package subcluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/operation"
)

// place marks the members that are behind their definitions in all, and places.
func (s *Snapshot) place(all map[string]*state.Subcluster, groups []fleet.Group, asked bool) fleet.Placement {
	for name, c := range all {
		for _, n := range s.members[name] {
			n.Stale = !s.membership(s.view.Node(n.Name)).Gives(c.Layer)
		}
	}
	for _, g := range groups {
		s.markClearable(all[g.Name], g)
	}
	placement := fleet.Place(groups, s.nodes, asked)
	// Counting replicas takes a look at every task, and matters only if a member would leave.
	if slices.ContainsFunc(placement.Moves, func(m fleet.Move) bool { return m.From != "" && m.From != m.To }) {
		s.markCosts()
		placement = fleet.Place(groups, s.nodes, asked)
	}
	return placement
}

// markCosts notes of each member what it would cost its jobs to leave.
func (s *Snapshot) markCosts() {
	floors := s.view.Floors(s.now)
	for i := range s.nodes {
		n := &s.nodes[i]
		if n.Subcluster == "" {
			continue
		}
		a := s.view.AgentOf(s.view.Node(n.Name))
		n.Pinned, n.Unused = a != nil && floors.Pinned(a), s.unusedTasks(n)
		n.Stays = !n.Idle() && s.stays(n, floors)
	}
}

// unusedTasks counts those of n's that do no work and hold no data.
func (s *Snapshot) unusedTasks(n *fleet.Node) (count int) {
	for _, t := range s.tasksOn(n) {
		if s.view.Frameworks().Of(t.Job.Framework).Idle(t) == framework.Yes {
			count++
		}
	}
	return count
}

// stays reports whether n, if it were to leave its elastic sub-cluster, would wait for a service until the deadline.
func (s *Snapshot) stays(n *fleet.Node, floors *floor.Counter) bool {
	c := s.all[n.Subcluster]
	if c == nil || !c.Group.Elastic() || c.Definition.Tasks == change.Keep || c.Definition.Tasks == change.Evict && !n.Pinned {
		return false
	}
	return slices.ContainsFunc(s.tasksOn(n), func(t *cluster.Task) bool {
		if floors.SignOfService(t) == "" {
			return false
		}
		answers := s.view.Frameworks().Of(t.Job.Framework)
		if c.Definition.Tasks == change.Move {
			if _, err := answers.Move(t); err == nil {
				return false
			}
		}
		inRole := c.Definition.Role != "" && cluster.Within(t.Role, c.Definition.Role)
		return inRole || !c.Definition.RoleOnly && answers.Allowed(t, s.asMember(n, nil)) != framework.Yes
	})
}

// addMove gives d the change that makes a move. The tasks on a node belong to the
// sub-cluster that it is leaving, so it is that one's policy that applies.
func (s *Snapshot) addMove(d *state.Draft, all map[string]*state.Subcluster, m fleet.Move, unadopt bool) *state.NodeChange {
	n, from, to := s.view.Node(m.Node), all[m.From], all[m.To]
	t := fleet.Transfer{Key: s.view.SubclusterKey(), Via: s.headed[m.Node], Unadopt: unadopt}
	if to != nil {
		t.To = to.Layer
	}
	if n.Agent != nil {
		t.Static = n.Agent.Resources
	}
	edit, restored := n.Spec.Transfer(t)
	edit.NoBase = givenEarly(n, t.To)
	in := &fleet.Intent{Edit: edit}
	if len(restored) > 0 {
		in.Resources = restored.Flag(false)
	}
	c := d.Add(m.Node, in)
	c.Move = describeWay(m) + ": " + m.Reason
	c.Precondition = state.Precondition{From: m.From, Definitions: digestEnds(from, to)}
	if from == nil {
		c.Defaults = to.Policy
		// The free pool's tasks were placed by nothing that joining takes away.
		c.Defaults.Tasks = cmp.Or(to.Definition.Tasks, change.Keep)
	} else {
		c.Defaults = from.Policy
		c.Precondition.Surplus = s.load(from).Nodes > from.Group.Max
	}
	if m.Spare && n.Profile.Tasks > 0 {
		// They are foreign, and neither the sub-cluster's to end nor in need of it.
		c.Defaults = c.Defaults.WithoutEviction()
		c.Defaults.Tasks = change.Keep
	}
	return c
}

func describeWay(m fleet.Move) string {
	switch {
	case m.From == m.To:
		return "stays in " + m.To
	case m.From == "":
		return "joins " + m.To
	case m.To == "":
		return "leaves " + m.From
	}
	return "moves from " + m.From + " to " + m.To
}

func digestEnds(from, to *state.Subcluster) string {
	return state.Digest([]*fleet.Definition{from.Defined(), to.Defined()})
}

// CheckRetry refuses to set moves going again if they are out of date. Placement
// has not counted on them since they, or their operation, ended.
func (s *Snapshot) CheckRetry(op *state.Operation, moves []*state.NodeChange) error {
	gain := map[string]int{}
	for _, c := range moves {
		gain[c.Precondition.From]--
		gain[c.Destination()]++
	}
	for _, c := range moves {
		if why := s.obsolete(op, c, gain); why != "" {
			return fault.Conflict.Errorf("the move of %s is out of date: %s; ask for the change again, and it is planned afresh", c.Node, why)
		}
	}
	return nil
}

// obsolete says why a move's precondition no longer holds, or returns "". gain is how
// many members each sub-cluster would gain by it and by those retried with it.
func (s *Snapshot) obsolete(op *state.Operation, c *state.NodeChange, gain map[string]int) string {
	n := s.view.Node(c.Node)
	if n == nil {
		return "" // it will be skipped
	}
	from, to := s.all[c.Precondition.From], s.all[c.Destination()]
	sized := func(x *state.Subcluster) bool { return x != nil && !x.Group.Named }
	after := func(x *state.Subcluster) int { return s.load(x).Nodes + gain[x.Name] }
	redefined := digestEnds(from, to) != c.Precondition.Definitions
	if op.IsMove() {
		// Lists and sizes follow its nodes, so only a definition that was given since is in the way.
		givenSince := func(x *state.Subcluster) bool { return x != nil && x.Given > op.Order }
		redefined = givenSince(from) || givenSince(to) || c.Destination() != "" && to.Defined() == nil
		sized = func(x *state.Subcluster) bool { return x != nil && x == to && x.Definition.Max != nil }
	}
	switch {
	case redefined:
		return "a sub-cluster that it joins or leaves has been changed or deleted since"
	case s.membership(n).Subcluster != c.Precondition.From:
		return "the node has been moved since"
	case sized(to) && gain[to.Name] > 0 && after(to) > to.Group.Max:
		return fmt.Sprintf("its place in %s has been filled", to.Name)
	case sized(from) && c.Precondition.Surplus && gain[from.Name] < 0 && after(from) < from.Group.Min:
		return fmt.Sprintf("another node has left %s in its place", from.Name)
	}
	return ""
}

// callOffJoins has d call off the earlier moves into sub-clusters that are being
// deleted, and returns the nodes concerned.
func (s *Snapshot) callOffJoins(d *state.Draft, next map[string]*state.Subcluster) map[string]bool {
	nodes := map[string]bool{}
	for _, op := range s.unfinished {
		if op.Regrouping == nil {
			continue
		}
		for _, c := range op.Changes {
			to := next[c.Destination()]
			if c.State.Ended() || to == nil || !to.Deleting || s.headed[c.Node].Subcluster != to.Name {
				continue
			}
			nodes[c.Node] = true
			d.CallsOff = append(d.CallsOff, state.CallOff{Operation: op.ID, Node: c.Node, Why: "sub-cluster " + to.Name + " was deleted"})
			d.Warnings = append(d.Warnings, fmt.Sprintf("the move of %s to %s by %s is called off", c.Node, to.Name, op.ID))
		}
	}
	return nodes
}

// takeOver gives d the moves that attrctl has begun by itself for r's sub-clusters, if r
// says what becomes of tasks. They would otherwise wait on under the policy that r overrules.
func (s *Snapshot) takeOver(d *state.Draft, by auth.Identity, r request, moved map[string]bool) {
	if r.tasks == "" {
		return
	}
	planned := map[string]bool{}
	for _, c := range d.Changes {
		planned[c.Node] = true
	}
	for _, off := range d.CallsOff {
		planned[off.Node] = true
	}
	for _, op := range s.unfinished {
		if op.By != auth.Attrctl || op.Regrouping == nil || op.State == operation.Paused || !r.names(op.Regrouping.Halts[0]) {
			continue
		}
		for _, c := range op.Changes {
			from, to := c.Precondition.From, c.Destination()
			_, gone := s.view.FindNode(c.Node)
			if c.State.Ended() || planned[c.Node] || gone != nil || s.headed[c.Node].Subcluster != to || from != "" && !by.Owns(from) {
				continue
			}
			own := d.Add(c.Node, c.Intent)
			own.Move, own.Defaults, own.Precondition = c.Move, c.Defaults, c.Precondition
			d.CallsOff = append(d.CallsOff, state.CallOff{Operation: op.ID, Node: c.Node, Why: "a later request took the move over"})
			moved[from], moved[to], planned[c.Node] = true, true, true
		}
	}
}

// FollowsUp reports whether op has skipped a node for which attrctl will pick another.
func FollowsUp(v *state.View, op *state.Operation) bool {
	if op.Regrouping == nil || op.IsMove() || op.Cancelling || op.Find(state.Stops) != nil {
		return false
	}
	picks := func(name string) bool { return v.Subcluster(name) != nil && !v.Subcluster(name).Group.Named }
	return slices.ContainsFunc(op.Changes, func(c *state.NodeChange) bool {
		n := v.Node(c.Node)
		if n == nil || !n.Enrolled() || c.State != operation.Skipped || c.Waived || n.Spec.Membership.Subcluster == c.Destination() {
			return false
		}
		return slices.ContainsFunc(c.Intent.Subclusters(n.Spec), picks)
	})
}

// CheckEdits refuses a draft that would set on nodes what only membership may set,
// or put a member out of its sub-cluster under a task policy that nobody has seen.
func CheckEdits(v *state.View, d *state.Draft) error {
	key := v.SubclusterKey()
	_, set := d.Intent.Edit.Set[key]
	if _, published := d.Intent.Edit.Publish[key]; set || published {
		return fault.Invalid.Errorf("%q names a node's sub-cluster, and only membership sets it; use `attrctl subcluster move`", key)
	}
	headed := destinations(v)
	for _, change := range d.Changes {
		n := v.Node(change.Node)
		for _, m := range []fleet.Membership{n.Spec.Membership, headed[n.Name]} {
			if c := v.Subcluster(m.Subcluster); c != nil && losesMatch(c, n, d.IntentOf(change).Edit) {
				return fault.Conflict.Errorf("%s would no longer match from (%s) of its sub-cluster %q; "+
					"change that, or run `attrctl subcluster move %[1]s --free` first", n.Name, c.Group.From, c.Name)
			}
			if m.Role != nil && d.Intent.Edit.Role != nil {
				return fault.Conflict.Errorf("%s has its role from sub-cluster %q; "+
					"change that, or run `attrctl subcluster move %[1]s --free`", n.Name, m.Subcluster)
			}
		}
	}
	return nil
}

// losesMatch reports whether n is eligible for c, and would not be after an edit.
func losesMatch(c *state.Subcluster, n *state.Node, edit fleet.Edit) bool {
	return c.Group.From.Matches(n.Profile.Attributes) && !c.Group.From.Matches(selectableAfter(n, edit))
}

// selectableAfter returns what a sub-cluster's from is held against once n has had an edit.
func selectableAfter(n *state.Node, edit fleet.Edit) attributes.List {
	free := n.Spec
	free.Membership = fleet.Membership{}
	after, err := n.Spec.Uncovered(n.Attributes).Apply(free.Target(edit).Attributes)
	if err != nil {
		return n.Profile.Attributes // the node's plan refuses the edit
	}
	return fleet.Selectable(after, n.Facts)
}
