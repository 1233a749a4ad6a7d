package rollout

import (
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// place marks the members that are behind their definitions, and places.
func (s *survey) place(all map[string]*subcluster, groups []fleet.Group, asked bool) fleet.Placement {
	for name, c := range all {
		for _, f := range s.members[name] {
			m, _ := s.layer(s.nodes[f.Name])
			f.Stale = !m.Gives(c.layer)
		}
	}
	return fleet.Place(groups, s.fleet, asked)
}

// addMove gives op the part that makes a move. The tasks on a node belong to the
// sub-cluster that it is leaving, so it is that one's policy that applies.
func (s *survey) addMove(op *operation, all map[string]*subcluster, m fleet.Move, unadopt bool) *part {
	n := s.nodes[m.Node]
	t := fleet.Transfer{Key: s.SubclusterKey, Via: s.headed[m.Node], Unadopt: unadopt}
	owner := all[m.From]
	if to := all[m.To]; to != nil {
		if t.To = to.layer; owner == nil {
			owner = to
		}
	}
	if n.agent != nil {
		t.Static = n.agent.Resources
	}
	edit, restored := n.Spec.Transfer(t)
	in := &intent{Edit: edit}
	if len(restored) > 0 {
		in.Resources = restored.Flag(false)
	}
	op.add(m.Node, in)
	p := op.parts[len(op.parts)-1]
	p.Options, p.Move, p.Premise = owner.terms, describeMove(m), s.premiseOf(all, m)
	if m.Spare && n.sighting.facts.Foreign > 0 && p.Options.Tasks == restart.Evict {
		p.Options.Tasks, p.Options.EvictAfter = restart.Wait, ""
	}
	return p
}

func describeMove(m fleet.Move) string {
	switch {
	case m.From == m.To:
		return "stays in " + m.To + ": " + m.Reason
	case m.From == "":
		return "joins " + m.To + ": " + m.Reason
	case m.To == "":
		return "leaves " + m.From + ": " + m.Reason
	}
	return "moves from " + m.From + " to " + m.To + ": " + m.Reason
}
