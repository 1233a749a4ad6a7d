package subcluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/words"
)

// A limit is an automation token's number of nodes, and the nodes that count toward it.
type limit struct {
	token auth.Identity
	// inUse are the nodes under the prefix, with those on their way in or out. reserved is
	// how many of them have a role of their own there or a cordon from there, and no sub-cluster there.
	inUse    map[string]bool
	reserved int
}

// reached reports whether l, which may be nil, allows no further node.
func (l *limit) reached() bool { return l != nil && len(l.inUse) >= l.token.MaxNodes }

// limitFor counts the nodes under by's prefix, with those to which drafts would give a role.
func (s *Snapshot) limitFor(by auth.Identity, drafts ...*state.Operation) *limit {
	l := &limit{token: by, inUse: map[string]bool{}}
	for name := range s.all {
		if by.Owns(name) {
			for _, n := range slices.Concat(s.members[name], s.leaving[name]) {
				l.inUse[n.Name] = true
			}
		}
	}
	members := len(l.inUse)
	for _, n := range s.nodes {
		if by.Owns(n.Role) || n.Cordoned && s.cordonedUnder(by, n.Name) {
			l.inUse[n.Name] = true
		}
	}
	for _, op := range slices.Concat(s.unfinished, drafts) {
		if op.Regrouping != nil {
			continue
		}
		for _, c := range op.Changes {
			if role := op.IntentOf(c).Edit.Role; role != nil && by.Owns(role.Name) && !c.State.Ended() {
				l.inUse[c.Node] = true
			}
		}
	}
	l.reserved = len(l.inUse) - members
	return l
}

// cordonedUnder reports whether a token under by's prefix has cordoned a node. Unless such a node
// counted, a token could cordon each one that it gives back, and so in the end the whole free pool.
func (s *Snapshot) cordonedUnder(by auth.Identity, node string) bool {
	cordon := s.view.Node(node).Cordon
	return cordon != nil && by.Owns(s.view.Token(cordon.By).Prefix)
}

// limitOn returns the limit that attrctl keeps c to, or nil.
func (s *Snapshot) limitOn(c *state.Subcluster) *limit {
	if !c.ByAutomation {
		return nil
	}
	return s.limitOf(c.Author, c.Name)
}

// limitOf returns the limit of the largest token with an author's prefix, or the author's own once all of
// those are revoked. Where no author is on record, it goes by the tokens that own a sub-cluster, and may be nil.
func (s *Snapshot) limitOf(author auth.Identity, subcluster string) *limit {
	if l := s.limits[author.Prefix]; l != nil {
		return l
	}
	var largest auth.Identity
	for _, t := range s.view.Tokens() {
		covers := t.Prefix == author.Prefix || author.Prefix == "" && t.Owns(subcluster)
		if t.Kind == auth.Automation && covers && t.MaxNodes > largest.MaxNodes {
			largest = t.Identity
		}
	}
	token := cmp.Or(largest, author)
	if token.Prefix != "" && s.limits[token.Prefix] == nil {
		s.limits[token.Prefix] = s.limitFor(token)
	}
	return s.limits[token.Prefix]
}

// share holds the elastic groups under each limit to their shares of what its other groups leave.
func (s *Snapshot) share(all map[string]*state.Subcluster, groups []fleet.Group) {
	sharers := map[*limit]map[string]*fleet.Group{}
	for i := range groups {
		g := &groups[i]
		if l := s.limitOn(all[g.Name]); l != nil && g.Elastic() && !g.Named && !g.Held {
			if sharers[l] == nil {
				sharers[l] = map[string]*fleet.Group{}
			}
			sharers[l][g.Name] = g
		}
	}
	for l, siblings := range sharers {
		room := l.token.MaxNodes - l.reserved
		var claims []fleet.Claim
		for name, c := range all {
			has := len(s.members[name])
			if g := siblings[name]; g != nil {
				// Absent members count toward the limit, and toward no size.
				room -= has - len(s.counted(c))
				claims = append(claims, s.claimOf(c, g, siblings))
			} else if l.token.Owns(name) {
				room -= max(c.Group.Min, has)
			}
		}
		for name, share := range fleet.Share(room, claims) {
			siblings[name].HoldTo(share, s.counted(all[name]))
		}
	}
}

// claimOf leaves out the nodes that g could not find, since a sibling would give up its own for nothing.
func (s *Snapshot) claimOf(c *state.Subcluster, g *fleet.Group, siblings map[string]*fleet.Group) fleet.Claim {
	has := len(s.counted(c))
	findable := has
	for _, n := range s.eligible(c) {
		if findable >= g.Expected() {
			break
		}
		arrived := *n
		arrived.Moving = false
		if n.Subcluster != c.Name && (n.Subcluster == "" || siblings[n.Subcluster] != nil) && g.Obstacle(&arrived) == "" {
			findable++
		}
	}
	needed := min(g.Needed, findable)
	return fleet.Claim{Name: g.Name, Weight: g.Weight, Min: g.Min, Needed: needed, Trial: min(g.Trial, findable-needed), Has: has, Want: g.Want}
}

// placeWithinLimits returns the moves that keep groups to their definitions, as far as tokens' limits allow.
func (s *Snapshot) placeWithinLimits(groups []fleet.Group) []fleet.Move {
	s.share(s.all, groups)
	placement := s.place(s.all, groups, false)
	moves, refused := s.withinLimits(s.all, placement.Moves)
	if len(refused) == 0 {
		return moves
	}
	// Otherwise these would pick the same nodes each time, and keep them from others.
	for i, g := range groups {
		if n := refused[g.Name]; n > 0 {
			groups[i].Want -= n + placement.Short[g.Name]
		}
	}
	moves, _ = s.withinLimits(s.all, s.place(s.all, groups, false).Moves)
	for i, m := range moves {
		if refused[m.To] > 0 && m.To != m.From {
			moves[i].Reason = m.To + " is short, and gets as many as a token's limit allows"
		}
	}
	return moves
}

// withinLimits drops the moves that would pass a limit, and counts them by sub-cluster. A node
// that is leaving makes no room yet, since it may never leave.
func (s *Snapshot) withinLimits(all map[string]*state.Subcluster, moves []fleet.Move) (allowed []fleet.Move, refused map[string]int) {
	gains, refused := map[*limit]int{}, map[string]int{}
	for _, m := range moves {
		if m.To != "" && m.To != m.From {
			l := s.limitOn(all[m.To])
			if op := s.borrowers[m.To]; op != nil {
				l = s.limitOnBorrowing(op, all[m.To])
			}
			if l != nil && !l.inUse[m.Node] {
				if gains[l]++; len(l.inUse)+gains[l] > l.token.MaxNodes {
					refused[m.To]++
					continue
				}
			}
		}
		allowed = append(allowed, m)
	}
	return allowed, refused
}

// atLimit says why c may have no further node from the free pool, or returns "".
func (s *Snapshot) atLimit(c *state.Subcluster) string {
	l := s.limitOn(c)
	if !l.reached() {
		return ""
	}
	return fmt.Sprintf("Token %s may hold %s, which the sub-clusters of %s share by weight. Members count until they "+
		"have left; run `attrctl node forget` on one that is gone for good. A node that it has cordoned counts too",
		l.token.Name, words.Counted(l.token.MaxNodes, "node"), l.token.Prefix)
}
