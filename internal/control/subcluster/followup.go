package subcluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// FollowUps describes the moves that attrctl will make by itself because of d, a draft
// that is not about sub-clusters: a retag can make a node eligible for one that is short.
func FollowUps(v *state.View, d *state.Draft) (lines []string) {
	const most = 100
	if !bearsOnPlacement(v, d) {
		return nil
	}
	s := NewSnapshot(v)
	anyway := map[[2]string]bool{}
	for _, m := range s.nextMoves() {
		anyway[[2]string{m.Node, m.To}] = true
	}
	intents := map[string]fleet.Intent{}
	for _, c := range d.Changes {
		intents[c.Node] = d.IntentOf(c)
	}
	for i := range s.nodes {
		if in, changes := intents[s.nodes[i].Name]; changes {
			s.suppose(&s.nodes[i], in)
		}
	}
	moves := slices.DeleteFunc(s.nextMoves(), func(m fleet.Move) bool { return anyway[[2]string{m.Node, m.To}] })
	for _, m := range moves[:min(len(moves), most)] {
		policy := s.addUnaskedMove(&state.Draft{}, m).Defaults
		lines = append(lines, fmt.Sprintf("%s %s (tasks: %s)", m.Node, describeWay(m), policy.Tasks))
	}
	if len(moves) > most {
		lines = append(lines, fmt.Sprintf("%d more nodes move", len(moves)-most))
	}
	return lines
}

// bearsOnPlacement spares most requests a placement of the whole fleet.
func bearsOnPlacement(v *state.View, d *state.Draft) bool {
	all, selectors := v.Subclusters(), strings.Builder{}
	for _, c := range all {
		selectors.WriteString(c.Definition.From + ",")
	}
	touched := map[string]bool{}
	for _, c := range d.Changes {
		in := d.IntentOf(c)
		if in.Action == fleet.Uncordon || in.Edit.Role != nil {
			return len(all) > 0
		}
		e := in.Edit
		for _, name := range slices.Concat(slices.Collect(maps.Keys(e.Set)), slices.Collect(maps.Keys(e.Publish)), e.Unset, e.Unpublish) {
			touched[name] = true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(touched)), func(name string) bool { return strings.Contains(selectors.String(), name) })
}

// suppose makes p what it will be once in has been carried out.
func (s *Snapshot) suppose(p *fleet.Node, in fleet.Intent) {
	p.Attributes, p.Failed = selectableAfter(s.view.Node(p.Name), in.Edit), false
	if in.Action != "" {
		p.Cordoned = in.Action != fleet.Uncordon
		p.Ready = p.Ready || !p.Cordoned && p.Absent == 0
	}
	if role := in.Edit.Role; role != nil {
		p.Role = strings.TrimPrefix(role.Name, "*")
	}
}

// nextMoves returns those that attrctl would make by itself now.
func (s *Snapshot) nextMoves() []fleet.Move {
	groups, _ := s.groups()
	return s.placeUnasked(groups)
}
