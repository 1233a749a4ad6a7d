package subcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// This file keeps automation tokens to their scope. attrctl acts on a definition
// long after the request that stored it, so the checks are on all that a
// definition allows, and not only on the moves that it leads to today.

// checkScope holds r to the scope of whoever asks. next are the sub-clusters as r
// would have them, and placement is the way there.
func (s *Snapshot) checkScope(by auth.Identity, r request, next map[string]*state.Subcluster, placement fleet.Placement) error {
	if by.Kind != auth.Automation {
		return nil
	}
	// A node may join before another has left, and that one may never leave.
	grows, gains := false, map[string]int{}
	for _, m := range placement.Moves {
		if m.To != "" && m.To != m.From && m.To != s.view.Node(m.Node).Spec.Membership.Subcluster {
			grows = true
			gains[m.To]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.definitions)) {
		old, d := s.all[name].Defined(), next[name].Defined()
		change := describeChange(old, d)
		switch granted, asked := by.Privilege(old), by.Privilege(d); {
		case !by.Owns(name):
			return by.MayNot("change sub-cluster %q", name)
		case granted != "" && (change != "" && change != "resize" || len(r.members) > 0):
			return by.MayNot("do more than resize %s, since an admin gave it %s", name, granted)
		case granted == "" && asked != "":
			return by.MayNot("give %s %s; ask an admin", name, asked)
		case d == nil:
			continue
		}
		for _, node := range slices.Concat(d.Nodes, r.members[name]) {
			if err := s.checkTakeable(by, s.view.Node(node)); err != nil {
				return err
			}
		}
		gains[name] += placement.Short[name]
		wantsMore := next[name].Group.Max > len(s.members[name]) || len(s.nonMembers(name, d.Nodes)) > 0
		grows = grows || old == nil || d.From != old.From || wantsMore
	}
	if !grows {
		return nil // one that is over its limit can still give nodes back
	}
	return checkHoldings(by, s.holdings(by, next, gains))
}

// CheckRoles holds a draft of automation's that is not about sub-clusters to its
// scope. It may only give free nodes its roles, and take those back.
func (s *Snapshot) CheckRoles(by auth.Identity, d *state.Draft) error {
	grows, unfinished := false, s.view.Unfinished()
	for _, c := range d.Changes {
		in, n := d.IntentOf(c), s.view.Node(c.Node)
		if err := by.CheckIntent(in); err != nil {
			return err
		}
		role := in.Edit.Role.Name
		switch {
		case role != "*" && !by.Owns(role):
			return by.MayNot("reserve nodes for role %q", role)
		case role == "*" && !by.Owns(n.Profile.Role):
			return by.MayNot("give back %s, which has no role under the prefix", n.Name)
		}
		if err := cmp.Or(s.checkTakeable(by, n), checkNoRoleAhead(by, n.Name, unfinished)); err != nil {
			return err
		}
		grows = grows || role != "*"
	}
	if !grows {
		return nil
	}
	return checkHoldings(by, s.holdings(by, s.all, nil, &d.Operation))
}

// checkNoRoleAhead refuses a node that another's operation is about to give a role,
// which by's would then overwrite.
func checkNoRoleAhead(by auth.Identity, node string, unfinished []*state.Operation) error {
	for _, op := range unfinished {
		if c := op.Change(node); op.By != by.String() && c != nil && !c.State.Ended() && op.IntentOf(c).Edit.Role != nil {
			return by.MayNot("take %s while %s is changing its role", node, op.ID)
		}
	}
	return nil
}

// checkTakeable refuses a node that is neither by's already, nor one that placement might pick.
func (s *Snapshot) checkTakeable(by auth.Identity, n *state.Node) error {
	if n == nil {
		return nil
	}
	p := s.profile(n)
	for _, name := range []string{n.Spec.Membership.Subcluster, p.Subcluster, p.Label} {
		if name != "" && !by.Owns(name) {
			return by.MayNot("take %s, which belongs to %q", n.Name, name)
		}
	}
	switch {
	case p.Subcluster != "":
	case p.Role != "" && !by.Owns(p.Role):
		return by.MayNot("take %s, which is reserved for role %q", n.Name, p.Role)
	case p.Role == "" && (p.Cordoned || p.Volume):
		return by.MayNot("take %s, which is cordoned or has a volume", n.Name)
	}
	return nil
}

func checkHoldings(by auth.Identity, total int) error {
	if total > by.MaxNodes {
		return by.MayNot("hold %d nodes; each sub-cluster counts as its size or max, and members count until they have left, "+
			"so shrink one first and wait for that", total)
	}
	return nil
}

// holdings counts the nodes under by's prefix, with those that drafts would add. A
// sub-cluster counts as the most that it may grow to, or as what it has and gains if
// that is more: its members stay if the operation that frees them is cancelled.
func (s *Snapshot) holdings(by auth.Identity, all map[string]*state.Subcluster, gains map[string]int, drafts ...*state.Operation) int {
	reserved := map[string]bool{}
	for _, n := range s.nodes {
		if by.Owns(n.Role) {
			reserved[n.Name] = true
		}
	}
	for _, op := range append(s.view.Unfinished(), drafts...) {
		if op.Regrouping != nil {
			continue
		}
		for _, c := range op.Changes {
			if role := op.IntentOf(c).Edit.Role; role != nil && by.Owns(role.Name) && !c.State.Ended() {
				reserved[c.Node] = true
			}
		}
	}
	total := len(reserved)
	for name, c := range all {
		if by.Owns(name) {
			total += max(c.Group.Max, s.held(name)+gains[name])
		}
	}
	return total
}

// placeWithinLimits returns the moves that keep groups to their definitions, as far as
// tokens' limits allow. A request has counted each sub-cluster as its max. One goes
// beyond that when a node joins in the place of a member that has yet to leave.
func (s *Snapshot) placeWithinLimits(groups []fleet.Group) []fleet.Move {
	placement := s.place(s.all, groups, false)
	moves, refused := s.withinLimits(placement.Moves)
	if len(refused) == 0 {
		return moves
	}
	// Otherwise these would pick the same nodes each time, and keep them from others.
	for i, g := range groups {
		if n := refused[g.Name]; n > 0 {
			groups[i].Want -= n + placement.Short[g.Name]
		}
	}
	moves, _ = s.withinLimits(s.place(s.all, groups, false).Moves)
	for i, m := range moves {
		if refused[m.To] > 0 && m.To != m.From {
			moves[i].Reason = m.To + " is short, and gets as many as a token's limit allows"
		}
	}
	return moves
}

// withinLimits drops the moves that would pass a limit, and counts them by sub-cluster.
func (s *Snapshot) withinLimits(moves []fleet.Move) (allowed []fleet.Move, refused map[string]int) {
	gains, refused := map[string]int{}, map[string]int{}
	for _, m := range moves {
		if m.To != "" && m.To != m.From {
			if refused[m.To] > 0 || s.atLimit(s.all[m.To], m.From, gains) != "" {
				refused[m.To]++
				continue
			}
			gains[m.To]++
		}
		allowed = append(allowed, m)
	}
	return allowed, refused
}

// atLimit says why c may not have a node that is in from, or returns "". Of the
// tokens that could have defined c, one has to have room.
func (s *Snapshot) atLimit(c *state.Subcluster, from string, gains map[string]int) (why string) {
	if !c.ByAutomation || s.held(c.Name)+gains[c.Name] < c.Group.Max {
		return ""
	}
	for _, t := range s.view.Tokens() {
		switch {
		case t.Kind != auth.Automation || !t.Owns(c.Name):
		case t.Owns(from) || s.holdings(t.Identity, s.all, gains) < t.MaxNodes:
			return ""
		default:
			why = fmt.Sprintf("Token %s may hold %d node(s), and members count until they have left; run `attrctl node forget` "+
				"on one that is gone for good, or shrink another sub-cluster of %s", t.Name, t.MaxNodes, t.Prefix)
		}
	}
	return why
}
