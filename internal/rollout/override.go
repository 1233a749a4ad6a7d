package rollout

import (
	"cmp"
	"slices"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// An override keeps a request's terms for the moves by which attrctl finishes
// that request, so that they are no rougher than what was asked for.
type override struct {
	// Order is that of the request's operation.
	Order   int64       `json:"order"`
	Options api.Options `json:"terms,omitzero"`
	Undo    bool        `json:"undo,omitempty"`
	// Met is true once the sub-cluster has become what was asked for.
	Met bool `json:"met,omitempty"`
}

func (o override) holds() bool { return !o.Met && (o.Undo || o.Options != api.Options{}) }

// over returns the terms for a move that would otherwise have t. It never adds
// an eviction, since nobody has seen a plan for this node.
func (o override) over(t api.Options) api.Options {
	if !o.holds() {
		return t
	}
	t.Deadline, t.EvictAfter = cmp.Or(o.Options.Deadline, t.Deadline), cmp.Or(o.Options.EvictAfter, t.EvictAfter)
	switch {
	case o.Options.Tasks == restart.Evict:
	case o.Options.Tasks != "":
		t.Tasks = o.Options.Tasks
	case o.Undo && t.Tasks == restart.Evict:
		t.Tasks = restart.Wait
	}
	if t.Tasks != restart.Evict {
		t.EvictAfter = ""
	}
	return t
}

// noteOverride records op's terms, as last amended, in the sub-clusters that it changes.
func (e *Engine) noteOverride(op *operation) error {
	t := op.Request.Options
	o := override{Order: op.Order, Undo: op.Undoes != "", Options: api.Options{Tasks: t.Tasks, Deadline: t.Deadline, EvictAfter: t.EvictAfter}}
	var writes []write
	for name := range op.Regrouping.Before {
		c := e.subclusters.all[name]
		if c == nil || c.Asked > op.Order {
			continue
		}
		old := c.Override
		if news := old.Order < o.Order || old.Order == o.Order && !old.Met && old != o; news && (o.holds() || old.holds()) {
			next := *c
			next.Override = o
			writes = append(writes, e.putSubcluster(&next))
		}
	}
	return e.commit(writes...)
}

// endOverrides returns converged sub-clusters to their own policies.
func (s *survey) endOverrides() error {
	var writes []write
	for _, c := range s.subclusters.all {
		if c.Override.holds() && s.converged(c) {
			next := *c
			next.Override.Met = true
			writes = append(writes, s.putSubcluster(&next))
		}
	}
	return s.commit(writes...)
}

// converged reports whether c is as its definition says. Stale members must have been marked.
func (s *survey) converged(c *subcluster) bool {
	g, has := c.group, s.load(c).Nodes
	return g.Min <= has && has <= g.Max && len(s.leaving[c.Name]) == 0 && !slices.ContainsFunc(s.members[c.Name], func(f *fleet.Node) bool {
		return f.Moving || f.Stale || g.Named && !slices.Contains(g.Nodes, f.Name) || !g.Named && !g.From.Matches(f.Attributes)
	})
}

// sequel returns what to add to the message of an operation that ends with
// skipped nodes, for which attrctl will pick others.
func (e *Engine) sequel(op *operation) string {
	if op.Regrouping == nil || op.Cancelling || op.stoppedBy() != nil {
		return ""
	}
	for _, p := range op.parts {
		n := e.nodes[p.Node]
		if n == nil || p.State != api.Skipped || p.Waived {
			continue
		}
		for _, name := range concerned(n, p.intent()) {
			if c := e.subclusters.all[name]; c != nil && !c.group.Named && n.Spec.Membership.Subcluster != p.intent().Edit.Membership.Subcluster {
				return ". attrctl will pick another node if there is one, and evict only if both this request and the sub-cluster allow it"
			}
		}
	}
	return ""
}
