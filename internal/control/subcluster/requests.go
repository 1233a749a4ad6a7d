package subcluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// Define asks for some definitions to hold. With prune, it deletes the others that by owns.
func (s *Snapshot) Define(by auth.Identity, definitions map[string]api.Definition, prune bool) (Request, error) {
	if definitions == nil {
		return Request{}, fault.Invalid.Errorf("give subclusters; to ask for none, give {}")
	}
	r := Request{definitions: map[string]*fleet.Definition{}}
	for name := range s.all {
		if prune && by.Owns(name) {
			r.definitions[name] = nil
		}
	}
	for name, d := range definitions {
		r.definitions[name] = new(definitionOf(d))
	}
	return r, nil
}

// Delete asks for a sub-cluster's nodes to go back to the free pool.
func (s *Snapshot) Delete(name string) (Request, error) {
	if s.gone(s.all[name]) {
		return Request{}, errNoSubcluster(name)
	}
	return Request{definitions: map[string]*fleet.Definition{name: nil}}, nil
}

// Resize asks for another number of members. A min or a max that is left out stays as it is.
func (s *Snapshot) Resize(name string, to api.Sizing) (Request, error) {
	d := s.all[name].Defined()
	switch {
	case d == nil:
		return Request{}, errNoSubcluster(name)
	case to == api.Sizing{}:
		return Request{}, fault.Invalid.Errorf("give a size, or min and max")
	case to.Size != nil:
		d.Min, d.Max, d.Target, d.Cooldown = nil, nil, "", ""
	}
	d.Nodes, d.Size = nil, (*int)(to.Size)
	d.Min, d.Max = cmp.Or((*int)(to.Min), d.Min), cmp.Or((*int)(to.Max), d.Max)
	return Request{definitions: map[string]*fleet.Definition{name: d}}, nil
}

// Move asks for nodes to go to a sub-cluster, or with "" to the free pool. Lists and
// sizes change to match, or else placement would undo the move.
func (s *Snapshot) Move(nodes []string, to string) (Request, error) {
	target := s.all[to]
	if to != "" && target.Defined() == nil {
		return Request{}, errNoSubcluster(to)
	}
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	r := Request{
		summary:     "move " + listSome(nodes) + " to " + cmp.Or(to, "the free pool"),
		definitions: map[string]*fleet.Definition{},
		members:     map[string][]string{},
	}
	for _, name := range nodes {
		n, err := s.view.FindNode(name)
		if err == nil && target != nil {
			err = s.checkEligible(target, name)
		}
		if err != nil {
			return r, err
		}
		from := s.membership(n).Subcluster
		if to == "" && s.wouldRejoin(n, s.all[from]) {
			return r, fault.Conflict.Errorf("%s is short of nodes, and would take %s straight back; "+
				"lower its size or max with `attrctl subcluster resize`, or cordon the node first", from, name)
		}
		if from != to {
			s.shift(r, from, name, -1)
			s.shift(r, to, name, +1)
		}
	}
	if target != nil && target.Definition.Max != nil && len(r.members[to]) > target.Group.Max {
		return r, fault.Conflict.Errorf("that takes %s past its max of %d; raise it with `attrctl subcluster resize`", to, target.Group.Max)
	}
	return r, nil
}

// wouldRejoin reports whether n's sub-cluster is short of members, and would pick n from the free pool.
func (s *Snapshot) wouldRejoin(n *state.Node, c *state.Subcluster) bool {
	if c == nil || c.Group.Named {
		return false
	}
	g, _ := s.size(c)
	freed := s.profile(n)
	freed.Moving, freed.Failed = false, false
	return s.load(c).Nodes < g.Want && g.Obstacle(&freed) == ""
}

// shift adds a node to a sub-cluster in r, or with -1 takes it out.
func (s *Snapshot) shift(r Request, name, node string, by int) {
	c := s.all[name]
	if c == nil {
		return
	}
	if !r.names(name) {
		r.definitions[name], r.members[name] = c.Defined(), s.memberNames(name)
	}
	edit := func(nodes []string) []string {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return n == node })
		if by > 0 {
			nodes = append(nodes, node)
		}
		return nodes
	}
	r.members[name] = edit(r.members[name])
	switch d := r.definitions[name]; {
	case d == nil:
	case c.Group.Named:
		d.Nodes = edit(d.Nodes)
	case d.Size != nil && (by < 0 || len(r.members[name]) > *d.Size): // a shortfall is filled first
		d.Size = new(max(*d.Size+by, 0))
	case d.Min != nil && by < 0 && len(r.members[name]) < *d.Min:
		d.Min = new(*d.Min - 1)
	}
}

// Undo asks for the definitions and the members that an operation found.
func (s *Snapshot) Undo(done *state.Operation) (Request, error) {
	r := Request{
		undoes:      done,
		definitions: map[string]*fleet.Definition{},
		members:     map[string][]string{},
	}
	before := done.Regrouping.Before
	switch {
	case before == nil:
		return r, fault.Conflict.Errorf("attrctl started %s to keep to a definition, and would do so again; "+
			"change the sub-cluster instead", done.ID)
	case len(before) == 0:
		return r, fault.Conflict.Errorf("%s changed nothing, so there is nothing to undo", done.ID)
	}
	for name, was := range before {
		if now := state.Digest(s.all[name].Defined()); now != was.After && now != state.Digest(was.Definition) {
			return r, fault.Conflict.Errorf("sub-cluster %q has been changed since %s; undo the later operation first", name, done.ID)
		}
		r.definitions[name], r.members[name] = was.Definition, nil
		for _, member := range was.Members {
			n := s.view.Node(member)
			if n == nil || was.Definition == nil {
				continue
			}
			at := s.membership(n).Subcluster
			if _, ours := before[at]; ours || at == "" {
				r.members[name] = append(r.members[name], member)
			} else {
				r.warnings = append(r.warnings, fmt.Sprintf("%s has joined %s since, and does not return to %s", member, at, name))
			}
		}
	}
	slices.Sort(r.warnings)
	return r, nil
}

func definitionOf(d api.Definition) fleet.Definition {
	return fleet.Definition{
		From: d.From, Nodes: d.Nodes, Size: (*int)(d.Size), Min: (*int)(d.Min), Max: (*int)(d.Max), Spread: d.Spread,
		Attributes: d.Attributes, Role: d.Role, RoleOnly: d.RoleOnly, Static: d.Static, Quota: fleet.Quota(d.Quota), Weight: d.Weight,
		Tasks: d.Tasks, Deadline: d.Deadline, EvictAfter: d.EvictAfter, MaxUnavailable: d.MaxUnavailable,
		ReplaceAfter: d.ReplaceAfter, Target: d.Target, Cooldown: d.Cooldown,
	}
}

func describeDefinition(d fleet.Definition) api.Definition {
	sizing := api.Sizing{Size: (*api.Count)(d.Size), Min: (*api.Count)(d.Min), Max: (*api.Count)(d.Max)}
	return api.Definition{
		From: d.From, Nodes: d.Nodes, Sizing: sizing, Spread: d.Spread,
		Attributes: d.Attributes, Role: d.Role, RoleOnly: d.RoleOnly, Static: d.Static, Quota: api.Quota(d.Quota), Weight: d.Weight,
		Tasks: d.Tasks, Deadline: d.Deadline, EvictAfter: d.EvictAfter, MaxUnavailable: d.MaxUnavailable,
		ReplaceAfter: d.ReplaceAfter, Target: d.Target, Cooldown: d.Cooldown,
	}
}
