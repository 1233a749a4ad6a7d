package rollout

import (
	"fmt"
	"net/http"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// This file holds what being in a sub-cluster means for the changes to a node.

// checkOwned refuses to set on nodes what only membership may set.
func (e *Engine) checkOwned(in intent, nodes []*node) error {
	_, set := in.Edit.Set[e.SubclusterKey]
	if _, published := in.Edit.Publish[e.SubclusterKey]; set || published {
		return api.Invalid(fmt.Errorf("%q names a node's sub-cluster, and only membership sets it; use `attrctl subcluster move`", e.SubclusterKey))
	}
	headed := e.headed()
	for _, n := range nodes {
		if err := e.checkStaysEligible(n, in.of(n).Edit, headed[n.Name]); err != nil {
			return err
		}
		for _, m := range []fleet.Membership{n.Spec.Membership, headed[n.Name]} {
			if m.Role != nil && in.Edit.Role != nil {
				return api.Errorf(http.StatusConflict, "%s has its role from sub-cluster %q; change that, or run `attrctl subcluster move %[1]s --free`", n.Name, m.Subcluster)
			}
		}
	}
	return nil
}

// checkStaysEligible refuses an edit after which n would be put out of its
// sub-cluster, under a task policy that the edit's author has not seen.
func (e *Engine) checkStaysEligible(n *node, edit fleet.Edit, headed fleet.Membership) error {
	for _, m := range []fleet.Membership{n.Spec.Membership, headed} {
		c := e.subclusters.all[m.Subcluster]
		if c == nil {
			continue
		}
		free, before := n.Spec, n.Spec.Uncovered(n.Attributes)
		free.Membership = fleet.Membership{}
		// An edit that cannot be applied is refused by the node's plan.
		after, err := before.Apply(free.Target(edit).Attributes)
		if from := c.group.From; err == nil && from.Matches(fleet.Selectable(before, n.Facts)) && !from.Matches(fleet.Selectable(after, n.Facts)) {
			return api.Errorf(http.StatusConflict, "%s would no longer match from (%s) of its sub-cluster %q; change that, or run `attrctl subcluster move %[1]s --free` first", n.Name, from, c.Name)
		}
	}
	return nil
}

// overSubclusterLimit says why a sub-cluster that p's node is in, or is joining,
// has no room for the change. It returns "" if there is room.
func (r *round) overSubclusterLimit(p *part) string {
	for _, name := range concerned(r.nodes[p.Node], p.intent()) {
		c := r.subclusters.all[name]
		if c == nil || c.limit == nil {
			continue
		}
		if limit := c.limit.Of(max(c.members, c.wanted)); r.spentIn(name) >= limit {
			return fmt.Sprintf("waiting for room in sub-cluster %s: at most %d of its nodes may be changing", name, limit)
		}
	}
	return ""
}

// spentIn returns how much of a sub-cluster's limit is taken.
func (r *round) spentIn(subcluster string) int {
	if r.changing == nil {
		r.changing = map[string]int{}
		for _, n := range r.granted {
			r.spendIn(concerned(n, n.Grant.Intent))
		}
		for _, p := range r.promised {
			r.spendIn(concerned(r.nodes[p.Node], p.intent()))
		}
	}
	return r.changing[subcluster]
}

// spendIn counts one change against the sub-clusters that it concerns.
func (r *round) spendIn(names [2]string) {
	if r.changing == nil {
		return
	}
	if r.changing[names[0]]++; names[1] != names[0] {
		r.changing[names[1]]++
	}
}

// concerned returns the sub-cluster that n is in, and the one that in takes it to.
func concerned(n *node, in intent) (names [2]string) {
	if names[0] = n.Spec.Membership.Subcluster; in.Edit.Membership != nil {
		names[1] = in.Edit.Membership.Subcluster
	}
	return names
}

// inherited returns the tasks that n has brought into its sub-cluster, now that
// in has been made. One that is still launching has come since.
func (n *node) inherited(in intent) (ids []string) {
	to := in.Edit.Membership
	if to == nil || to.Subcluster == n.Spec.Membership.Subcluster {
		return n.Inherited
	}
	if to.Subcluster != "" && n.agent != nil {
		for _, t := range n.agent.Tasks {
			if t.Phase == restart.Running {
				ids = append(ids, t.ID)
			}
		}
	}
	return ids
}
