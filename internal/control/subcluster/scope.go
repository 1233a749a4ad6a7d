package subcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/words"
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
		wantsMore := next[name].Group.Min > len(s.members[name]) || len(s.nonMembers(name, d.Nodes)) > 0
		grows = grows || old == nil || d.From != old.From || wantsMore
	}
	// One that is over its limit can still give nodes back.
	if err := s.checkGuarantees(by, next); err != nil || !grows {
		return err
	}
	return checkHoldings(by, s.firmHoldings(s.limitFor(by), next, gains))
}

// CheckRoles holds a draft of automation's that is not about sub-clusters to its
// scope. It may only give free nodes its roles, and take those back.
func (s *Snapshot) CheckRoles(by auth.Identity, d *state.Draft) error {
	grows := false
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
		if err := cmp.Or(s.checkTakeable(by, n), checkNoRoleAhead(by, n.Name, s.unfinished)); err != nil {
			return err
		}
		grows = grows || role != "*"
	}
	if !grows {
		return nil
	}
	l := s.limitFor(by, &d.Operation)
	return checkHoldings(by, max(len(l.inUse), s.firmHoldings(l, s.all, nil)))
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

// checkHoldings refuses by a total of nodes beyond its limit.
func checkHoldings(by auth.Identity, total int) error {
	if total > by.MaxNodes {
		return by.PastLimit("hold %d nodes; each sub-cluster counts as its size or min, and members count until they have left, "+
			"so shrink one first and wait for that; a node that it has cordoned counts too", total)
	}
	return nil
}

// firmHoldings counts the nodes under a limit that no sharing would free. An elastic sub-cluster of
// automation's counts as its min. Another counts as its size, or as what it has and gains if
// that is more: its members stay if the operation that frees them is cancelled.
func (s *Snapshot) firmHoldings(l *limit, all map[string]*state.Subcluster, gains map[string]int) int {
	total := l.reserved
	for name, c := range all {
		switch {
		case !l.token.Owns(name):
		case c.ByAutomation && c.Group.Elastic():
			total += c.Group.Min
		default:
			total += max(c.Group.Min, s.held(name)+gains[name])
		}
	}
	return total
}

// checkDemand refuses by a demand for c that could take it past its limit. attrctl does not
// hold a sub-cluster that an admin has defined to a limit, so each of those counts as its max.
func (s *Snapshot) checkDemand(by auth.Identity, c *state.Subcluster) error {
	if by.Kind != auth.Automation || c.ByAutomation {
		return nil
	}
	gains := map[string]int{}
	for name, other := range s.all {
		if other.Group.Elastic() {
			gains[name] = max(other.Group.Max-s.held(name), 0)
		}
	}
	if total := s.firmHoldings(s.limitFor(by), s.all, gains); total > by.MaxNodes {
		return by.PastLimit("post demand for %s, which an admin has defined, since that could take it to %d nodes", c.Name, total)
	}
	return nil
}

// checkGuarantees refuses to raise the guarantees of by's roles, in all, beyond what it may give.
func (s *Snapshot) checkGuarantees(by auth.Identity, next map[string]*state.Subcluster) error {
	before, after := guaranteesOf(by, s.all), guaranteesOf(by, next)
	for _, resource := range slices.Sorted(maps.Keys(after)) {
		// Mesos counts in thousandths.
		if most := by.MaxQuota.Of(resource); after[resource] > max(before[resource], most)+0.0005 {
			return by.PastLimit("guarantee its roles %.12g %s in all; its max quota is %.12g", after[resource], resource, most)
		}
	}
	return nil
}

func guaranteesOf(by auth.Identity, all map[string]*state.Subcluster) map[string]float64 {
	sums, counted := map[string]float64{}, map[string]bool{}
	for _, c := range all {
		if q, ok := quotaOf(c); ok && by.Owns(c.Definition.Role) && !counted[c.Definition.Role] {
			counted[c.Definition.Role] = true
			for resource, amount := range q.Quota.Guarantees {
				sums[resource] += amount
			}
		}
	}
	return sums
}

// holdToLimit drops from the placement of a request the moves for which by has no room yet. attrctl
// makes them once other sub-clusters have given nodes back, but not if the request chose the nodes.
func (s *Snapshot) holdToLimit(by auth.Identity, r *request, next map[string]*state.Subcluster, placement *fleet.Placement) error {
	moves, refused := s.withinLimits(next, placement.Moves)
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		if len(r.members) > 0 {
			return by.PastLimit("give %s %s while its sub-clusters hold so many; free some first", name, words.Counted(refused[name], "more node"))
		}
		r.warnings = append(r.warnings, fmt.Sprintf("%s gets %s once others under the token's limit have left", name, words.Counted(refused[name], "more node")))
	}
	placement.Moves = moves
	return nil
}
