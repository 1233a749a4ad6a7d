package rollout

import (
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/internal/control/fleet"
)

// This file holds the moves that attrctl makes by itself to the limits of
// automation tokens. A request has counted each sub-cluster as its max. One goes
// beyond that when a node joins in the place of a member that has yet to leave.

// placeUnasked returns the moves that keep groups to their definitions, as far as
// the limits allow.
func (s *survey) placeUnasked(groups []fleet.Group) []fleet.Move {
	placement := s.place(s.subclusters.all, groups, false)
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
	moves, _ = s.withinLimits(s.place(s.subclusters.all, groups, false).Moves)
	for i, m := range moves {
		if refused[m.To] > 0 && m.To != m.From {
			moves[i].Reason = m.To + " is short, and gets as many as a token's limit allows"
		}
	}
	return moves
}

// withinLimits drops the moves that would pass a limit, and counts them by sub-cluster.
func (s *survey) withinLimits(moves []fleet.Move) (_ []fleet.Move, refused map[string]int) {
	gains, refused := map[string]int{}, map[string]int{}
	return slices.DeleteFunc(moves, func(m fleet.Move) bool {
		if m.To == "" || m.To == m.From {
			return false
		}
		if refused[m.To] > 0 || s.atLimit(s.subclusters.all[m.To], m.From, gains) != "" {
			refused[m.To]++
			return true
		}
		gains[m.To]++
		return false
	}), refused
}

// atLimit says why c may not have a node that is in from, or returns "". Of the
// tokens that could have defined c, one has to have room.
func (s *survey) atLimit(c *subcluster, from string, gains map[string]int) string {
	if !c.Meek || s.held(c.Name)+gains[c.Name] < c.group.Max {
		return ""
	}
	why := ""
	for _, t := range s.liveTokens() {
		by := s.named[t.Name].Identity
		switch {
		case by.Kind != Automation || !by.owns(c.Name):
		case by.owns(from) || s.holdings(by, s.subclusters.all, gains, nil) < by.MaxNodes:
			return ""
		default:
			why = fmt.Sprintf("Token %s may hold %d node(s), and members count until they have left; "+
				"run `attrctl node forget` on one that is gone for good, or shrink another sub-cluster of %s", by.Name, by.MaxNodes, by.Prefix)
		}
	}
	return why
}
