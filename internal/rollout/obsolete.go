package rollout

import (
	"fmt"
	"net/http"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// A premise is what has to hold for a move to be worth making later.
type premise struct {
	From string `json:"from,omitempty"`
	// Definitions is a digest of those at both ends of the move.
	Definitions string `json:"definitions"`
	// Surplus is true if From had more members than it may.
	Surplus bool `json:"surplus,omitempty"`
}

func (s *survey) premiseOf(all map[string]*subcluster, m fleet.Move) premise {
	from := all[m.From]
	return premise{m.From, digestEnds(from, all[m.To]), from != nil && s.load(from).Nodes > from.group.Max}
}

func digestEnds(from, to *subcluster) string {
	return digest([]*api.Definition{from.definition(), to.definition()})
}

// checkRevived refuses to set parts of op going again if their moves are out of
// date. Placement has not counted on them since they, or op, ended.
func (e *Engine) checkRevived(op *operation, revived []*part) error {
	if op.Regrouping == nil {
		return nil
	}
	s, gain := e.survey(), map[string]int{}
	for _, p := range revived {
		gain[p.Premise.From]--
		gain[p.Intent.Edit.Membership.Subcluster]++
	}
	for _, p := range revived {
		if why := s.obsolete(p, gain); why != "" {
			return api.Errorf(http.StatusConflict, "the move of %s is out of date: %s; ask for the change again, and it is planned afresh", p.Node, why)
		}
	}
	return nil
}

// obsolete says why p's move no longer holds, or returns "". gain is how many
// members each sub-cluster would gain by it and by those revived with it.
func (s *survey) obsolete(p *part, gain map[string]int) string {
	n := s.nodes[p.Node]
	if n == nil {
		return "" // it will be skipped
	}
	from, to := s.subclusters.all[p.Premise.From], s.subclusters.all[p.Intent.Edit.Membership.Subcluster]
	switch at, _ := s.layer(n); {
	case digestEnds(from, to) != p.Premise.Definitions:
		return "a sub-cluster that it joins or leaves has been changed or deleted since"
	case at.Subcluster != p.Premise.From:
		return "the node has been moved since"
	case to != nil && !to.group.Named && gain[to.Name] > 0 && s.load(to).Nodes+gain[to.Name] > to.group.Max:
		return fmt.Sprintf("its place in %s has been filled", to.Name)
	case from != nil && !from.group.Named && p.Premise.Surplus && gain[from.Name] < 0 && s.load(from).Nodes+gain[from.Name] < from.group.Min:
		return fmt.Sprintf("another node has left %s in its place", from.Name)
	}
	return ""
}

// withdrawJoins has op call off the earlier moves into sub-clusters that are being
// deleted, and returns the nodes concerned.
func (s *survey) withdrawJoins(op *operation, next map[string]*subcluster) map[string]bool {
	withdrawn := map[string]bool{}
	for _, earlier := range s.history {
		if earlier.Regrouping == nil || earlier.State.Ended() {
			continue
		}
		for _, p := range earlier.parts {
			to := next[p.Intent.Edit.Membership.Subcluster]
			if p.State.Ended() || to == nil || !to.Deleting || s.headed[p.Node].Subcluster != to.Name {
				continue
			}
			if n := s.holder(p); n != nil {
				op.with = append(op.with, s.editGrant(n, func(g *grant) { g.Withdrawn, g.Requeue = true, false }))
			} else {
				rec := p.partRecord
				rec.reset(api.NodeChange{State: api.Cancelled, Error: "sub-cluster " + to.Name + " was deleted", Finished: s.now})
				op.with = append(op.with, s.putPart(p, rec))
			}
			withdrawn[p.Node] = true
			op.Warnings = append(op.Warnings, fmt.Sprintf("the move of %s to %s by %s is called off", p.Node, to.Name, earlier.ID))
		}
	}
	return withdrawn
}
