package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// This file keeps automation tokens to their scope. attrctl acts on a definition
// long after the request that stored it, so the checks are on all that a
// definition allows, and not only on the moves that it leads to today.

// owns reports whether a sub-cluster, role or attribute is i's to change. A prefix
// ends at a separator: team-a covers team-a-web and team-a/web, but not team-ab.
func (i Identity) owns(name string) bool {
	if i.Kind != Automation {
		return true
	}
	const separators = "-._/"
	rest, ok := strings.CutPrefix(name, i.Prefix)
	return ok && (rest == "" || strings.ContainsAny(rest[:1]+i.Prefix[len(i.Prefix)-1:], separators))
}

func (i Identity) mayNot(format string, args ...any) error {
	return api.Errorf(http.StatusForbidden, "token %s (prefix %s, %d nodes) may not %s", i.Name, i.Prefix, i.MaxNodes, fmt.Sprintf(format, args...))
}

// privilege names something in d that only an admin may ask for, or returns "".
func (i Identity) privilege(d *api.Definition) string {
	switch {
	case d == nil:
		return ""
	case d.Role != "" && !i.owns(d.Role):
		return fmt.Sprintf("the role %q", d.Role)
	case !slices.Contains(automationPolicies, d.Tasks):
		return "tasks: " + string(d.Tasks)
	}
	if field := unlisted(d, automationDefinitionFields...); field != "" {
		return "the setting " + field
	}
	for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
		if !i.owns(name) {
			return fmt.Sprintf("the attribute %q, whose name lacks the prefix", name)
		}
	}
	return ""
}

// checkRegroup holds r to the scope of whoever asks. next are the sub-clusters as r
// would have them, and placement is the way there.
func (s *survey) checkRegroup(r regroup, next map[string]*subcluster, placement fleet.Placement) error {
	by := r.by
	if by.Kind != Automation {
		return nil
	}
	// A node may join before another has left, and that one may never leave.
	grows, gains := false, map[string]int{}
	for _, m := range placement.Moves {
		if m.To != "" && m.To != m.From && m.To != s.nodes[m.Node].Spec.Membership.Subcluster {
			grows = true
			gains[m.To]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.definitions)) {
		if !by.owns(name) {
			return by.mayNot("change sub-cluster %q", name)
		}
		old, d := s.subclusters.all[name].definition(), next[name].definition()
		change := describeChange(old, d)
		if held := by.privilege(old); held != "" && (change != "" && change != "resize" || len(r.members) > 0) {
			return by.mayNot("do more than resize %s, since an admin gave it %s", name, held)
		} else if asked := by.privilege(d); held == "" && asked != "" {
			return by.mayNot("give %s %s; ask an admin", name, asked)
		}
		if d == nil {
			continue
		}
		for _, node := range slices.Concat(d.Nodes, r.members[name]) {
			if err := s.checkTakeable(by, s.nodes[node]); err != nil {
				return err
			}
		}
		gains[name] += placement.Short[name]
		grows = grows || old == nil || d.From != old.From || next[name].group.Max > len(s.members[name]) || !subset(d.Nodes, s.memberNames(name))
	}
	// One that is over its limit can still give nodes back.
	if !grows {
		return nil
	}
	return s.checkHoldings(by, next, gains, nil)
}

func subset(names, sorted []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { _, ok := slices.BinarySearch(sorted, name); return !ok })
}

// checkTakeable refuses a node that is neither by's already, nor one that placement might pick.
func (s *survey) checkTakeable(by Identity, n *node) error {
	if n == nil {
		return nil
	}
	f := s.sight(n)
	for _, name := range []string{n.Spec.Membership.Subcluster, f.Subcluster, f.Label} {
		if name != "" && !by.owns(name) {
			return by.mayNot("take %s, which belongs to %q", n.Name, name)
		}
	}
	switch {
	case f.Subcluster != "":
	case f.Role != "" && !by.owns(f.Role):
		return by.mayNot("take %s, which is reserved for role %q", n.Name, f.Role)
	case f.Role == "" && (f.Cordoned || f.Volume):
		return by.mayNot("take %s, which is cordoned or has a volume", n.Name)
	}
	return nil
}

// checkHoldings refuses to let by's prefix hold more nodes than by may have.
func (s *survey) checkHoldings(by Identity, all map[string]*subcluster, gains map[string]int, adding []*part) error {
	if total := s.holdings(by, all, gains, adding); total > by.MaxNodes {
		return by.mayNot("hold %d nodes; each sub-cluster counts as its size or max, and members count until they have left, so shrink one first and wait for that", total)
	}
	return nil
}

// holdings counts the nodes under by's prefix. A sub-cluster counts as the most
// that it may grow to, or as what it has and gains if that is more: its members
// stay if the operation that frees them is cancelled.
func (s *survey) holdings(by Identity, all map[string]*subcluster, gains map[string]int, adding []*part) int {
	reserved := map[string]bool{}
	for _, f := range s.fleet {
		if by.owns(f.Role) {
			reserved[f.Name] = true
		}
	}
	for _, op := range s.history {
		if op.Regrouping == nil && !op.State.Ended() {
			adding = slices.Concat(adding, op.parts)
		}
	}
	for _, p := range adding {
		if role := p.intent().Edit.Role; role != nil && by.owns(role.Name) && !p.State.Ended() {
			reserved[p.Node] = true
		}
	}
	total := len(reserved)
	for name, c := range all {
		if by.owns(name) {
			total += max(c.group.Max, s.held(name)+gains[name])
		}
	}
	return total
}

// checkScope holds a new operation to the scope of whoever asks. Outside
// sub-clusters, automation may only give free nodes its roles and take those back.
func (e *Engine) checkScope(by Identity, op *operation) error {
	if by.Kind != Automation {
		return nil
	}
	terms := op.Request.Options
	if err := by.checkGentle(terms.Tasks, unlisted(terms, automationTermsFields...)); err != nil || op.Regrouping != nil {
		return err
	}
	s, grows := e.survey(), false
	for _, p := range op.parts {
		in, n := p.intent(), e.nodes[p.Node]
		if !in.onlyDynamicRole() {
			return by.mayNot("change anything of a node but its dynamic role; use a sub-cluster")
		}
		role, has := in.Edit.Role, s.sight(n).Role
		switch {
		case role.Name != "*" && !by.owns(role.Name):
			return by.mayNot("reserve nodes for role %q", role.Name)
		case role.Name == "*" && !by.owns(has):
			return by.mayNot("give back %s, which has no role under the prefix", n.Name)
		}
		if err := cmp.Or(s.checkTakeable(by, n), e.checkUnclaimed(by, n)); err != nil {
			return err
		}
		grows = grows || role.Name != "*"
	}
	if !grows {
		return nil
	}
	return s.checkHoldings(by, e.subclusters.all, nil, op.parts)
}

// checkUnclaimed refuses a node that another's operation is about to give a role,
// which by's would then overwrite.
func (e *Engine) checkUnclaimed(by Identity, n *node) error {
	for _, op := range e.history {
		if op.State.Ended() || op.By == by.String() {
			continue
		}
		if p := op.part(n.Name); p != nil && !p.State.Ended() && p.intent().Edit.Role != nil {
			return by.mayNot("take %s while %s is changing its role", n.Name, op.ID)
		}
	}
	return nil
}

// startedBy takes an earlier token of the same name for someone else.
func (e *Engine) startedBy(by Identity, op *operation) bool {
	return op.By == by.String() && !op.Created.Before(e.named[op.By].Created)
}

// checkAuthor refuses automation an operation that is not its own, or that an
// admin has taken in hand.
func (e *Engine) checkAuthor(by Identity, op *operation) error {
	switch {
	case by.Kind != Automation:
	case !e.startedBy(by, op):
		return by.mayNot("steer or undo %s, which it did not start", op.ID)
	case slices.ContainsFunc(op.Actions, func(s api.ActionRecord) bool { return s.By != op.By }):
		return by.mayNot("steer or undo %s, since an admin has steered it", op.ID)
	}
	return nil
}

func (e *Engine) checkSteering(by Identity, op *operation, verb string, args api.ActionArgs) error {
	if err := e.checkAuthor(by, op); err != nil || by.Kind != Automation {
		return err
	}
	// Nodes that have dropped out of an operation no longer count toward the limit.
	if !slices.Contains(automationVerbs, verb) || verb == "skip" && op.State.Ended() {
		return by.mayNot("%s %s; ask for the change again", verb, op.ID)
	}
	return by.checkGentle(args.Tasks, unlisted(args, automationSteerFields...))
}

// checkDemand lets automation ask for nodes only where the most that it could get is within its scope.
func (s *survey) checkDemand(by Identity, name string) error {
	switch {
	case by.Kind != Automation:
		return nil
	case !by.owns(name):
		return by.mayNot("post demand for sub-cluster %q", name)
	}
	return s.checkHoldings(by, s.subclusters.all, nil, nil)
}
