package fleet

import (
	"cmp"
	"slices"
)

// A Claim is what one elastic group asks of a number of nodes that it shares with others.
type Claim struct {
	Name   string
	Weight float64
	// Min, Needed, Trial and Want are as in a Group. Has is how many members it has.
	Min, Needed, Trial, Has, Want int
}

// Share divides nodes among claims, and returns how many each may have. Minimums come first, then
// what work needs, then trials, then what each has already, and then room to spare. Each of those goes by
// weight, and a tie goes to the group that has the node, so that none moves back and forth.
func Share(nodes int, claims []Claim) map[string]int {
	shares := make(map[string]int, len(claims))
	for _, c := range claims {
		shares[c.Name], nodes = c.Min, nodes-c.Min
	}
	byTurn := func(a, b Claim) int {
		return cmp.Or(
			cmp.Compare(float64(shares[a.Name]+1)/a.Weight, float64(shares[b.Name]+1)/b.Weight),
			falseFirst(shares[a.Name] >= a.Has, shares[b.Name] >= b.Has),
			cmp.Compare(a.Name, b.Name),
		)
	}
	for _, upTo := range []func(Claim) int{
		// However small its weight, a group with work gets one node before another gets a second.
		func(c Claim) int { return min(c.Needed, 1) },
		func(c Claim) int { return c.Needed },
		func(c Claim) int { return c.Needed + c.Trial },
		func(c Claim) int { return c.Has },
		func(c Claim) int { return c.Want },
	} {
		short := slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool { return shares[c.Name] >= upTo(c) })
		slices.SortFunc(short, byTurn)
		for ; nodes > 0 && len(short) > 0; nodes-- {
			c := short[0]
			short = short[1:]
			if shares[c.Name]++; shares[c.Name] < upTo(c) {
				i, _ := slices.BinarySearchFunc(short, c, byTurn)
				short = slices.Insert(short, i, c)
			}
		}
	}
	return shares
}

// HoldTo keeps g to a share. If it has more members than that, it gives up those that are
// idle, and those that it has had for a cool-down.
func (g *Group) HoldTo(share int, members []*Node) {
	g.Want, g.Needed = min(g.Want, share), min(g.Needed, share)
	g.Trial = min(g.Trial, share-g.Needed)
	if len(members) <= share {
		return
	}
	kept := 0
	for _, n := range members {
		if !n.Idle() && n.Tenure < g.Cooldown {
			kept++
		}
	}
	g.Max = min(g.Max, max(share, kept))
}
