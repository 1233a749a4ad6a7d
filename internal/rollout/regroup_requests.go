package rollout

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/attrctl/attrctl/internal/api"
)

// submitRegroup is submit for sub-clusters. An If-Match is for the one that is
// named, or else for the list.
func (e *Engine) submitRegroup(ctx context.Context, s Submission, digest, name string, ask func(*survey) (regroup, error)) (api.Operation, error) {
	etag := s.IfMatch
	s.IfMatch = ""
	return e.submit(ctx, s, digest+name, func() (*operation, error) {
		if err := e.checkSubclusterMatch(etag, name); err != nil {
			return nil, err
		}
		fleet := e.survey()
		r, err := ask(fleet)
		if err != nil {
			return nil, err
		}
		r.by = s.By
		return fleet.plan(r)
	})
}

// PutSubcluster creates a sub-cluster, or replaces its definition.
func (e *Engine) PutSubcluster(ctx context.Context, s Submission, name string, d api.Definition, reason string) (api.Operation, error) {
	return e.submitRegroup(ctx, s, "put"+digest(d), name, func(*survey) (regroup, error) {
		return regroup{terms: api.Options{Reason: reason}, definitions: map[string]*api.Definition{name: &d}}, nil
	})
}

// Apply makes several definitions hold.
func (e *Engine) Apply(ctx context.Context, s Submission, a api.Apply) (api.Operation, error) {
	return e.submitRegroup(ctx, s, "apply"+digest(a), "", func(*survey) (regroup, error) {
		r := regroup{terms: a.Options, definitions: map[string]*api.Definition{}}
		if a.Subclusters == nil {
			return r, api.Invalid(errors.New("give subclusters; to ask for none, give {}"))
		}
		for name := range e.subclusters.all {
			if a.Prune && s.By.owns(name) {
				r.definitions[name] = nil
			}
		}
		for name, d := range a.Subclusters {
			r.definitions[name] = &d
		}
		return r, nil
	})
}

// DeleteSubcluster gives a sub-cluster's nodes back to the free pool.
func (e *Engine) DeleteSubcluster(ctx context.Context, s Submission, name string, terms api.Options) (api.Operation, error) {
	return e.submitRegroup(ctx, s, "delete"+digest(terms), name, func(fleet *survey) (regroup, error) {
		if fleet.vanished(e.subclusters.all[name]) {
			return regroup{}, errNoSubcluster(name)
		}
		return regroup{terms: terms, definitions: map[string]*api.Definition{name: nil}}, nil
	})
}

// Resize changes how many members a sub-cluster has. A min or a max that is left
// out stays as it is.
func (e *Engine) Resize(ctx context.Context, s Submission, name string, r api.Resize) (api.Operation, error) {
	return e.submitRegroup(ctx, s, "resize"+digest(r), name, func(*survey) (regroup, error) {
		d := e.subclusters.all[name].definition()
		switch {
		case d == nil:
			return regroup{}, errNoSubcluster(name)
		case r.Sizing == api.Sizing{}:
			return regroup{}, api.Invalid(errors.New("give a size, or min and max"))
		case r.Size != nil:
			d.Sizing, d.Target, d.Cooldown = r.Sizing, "", ""
		default:
			d.Sizing = api.Sizing{Min: cmp.Or(r.Min, d.Min), Max: cmp.Or(r.Max, d.Max)}
		}
		d.Nodes = nil
		return regroup{terms: r.Options, definitions: map[string]*api.Definition{name: d}}, nil
	})
}

// Move takes nodes to a sub-cluster, or to the free pool. Lists and sizes change
// to match, or else placement would undo the move.
func (e *Engine) Move(ctx context.Context, s Submission, m api.Move) (api.Operation, error) {
	return e.submitRegroup(ctx, s, "move"+digest(m), "", func(fleet *survey) (regroup, error) {
		to := e.subclusters.all[m.To]
		if m.To != "" && to.definition() == nil {
			return regroup{}, errNoSubcluster(m.To)
		}
		names := slices.Compact(slices.Sorted(slices.Values(m.Nodes)))
		r := regroup{
			summary: "move " + some(names) + " to " + cmp.Or(m.To, "the free pool"), terms: m.Options,
			definitions: map[string]*api.Definition{}, members: map[string][]string{},
		}
		for _, name := range names {
			n, err := e.node(name)
			if err == nil && to != nil {
				if err = fleet.checkEligible(to, name); err != nil {
					err = api.Invalid(err)
				}
			}
			if err != nil {
				return r, err
			}
			from, _ := fleet.layer(n)
			if m.To == "" && fleet.wouldRejoin(n, from.Subcluster) {
				return r, api.Errorf(http.StatusConflict, "%s is short of nodes, and would take %s straight back; lower its size or max with `attrctl subcluster resize`, or cordon the node first", from.Subcluster, name)
			}
			if from.Subcluster != m.To {
				fleet.shift(r, from.Subcluster, name, -1)
				fleet.shift(r, m.To, name, +1)
			}
		}
		if to != nil && to.Definition.Max != nil && len(r.members[m.To]) > to.group.Max {
			return r, api.Errorf(http.StatusConflict, "that takes %s past its max of %d; raise it with `attrctl subcluster resize`", m.To, to.group.Max)
		}
		return r, nil
	})
}

// wouldRejoin reports whether the sub-cluster that n is in is short of members,
// and would pick n from the free pool.
func (s *survey) wouldRejoin(n *node, name string) bool {
	c := s.subclusters.all[name]
	if c == nil || c.group.Named {
		return false
	}
	g, _ := s.peek(c)
	freed := s.sight(n)
	freed.Moving, freed.Failed = false, false
	return s.load(c).Nodes < g.Want && g.Obstacle(&freed) == ""
}

// shift adds a node to a sub-cluster in r, or with -1 takes it out.
func (s *survey) shift(r regroup, name, node string, by api.Count) {
	c := s.subclusters.all[name]
	if c == nil {
		return
	}
	if _, seen := r.definitions[name]; !seen {
		r.definitions[name], r.members[name] = c.definition(), s.memberNames(name)
	}
	edit := func(nodes []string) []string {
		if nodes = slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return n == node }); by > 0 {
			nodes = append(nodes, node)
		}
		return nodes
	}
	r.members[name] = edit(r.members[name])
	switch d := r.definitions[name]; {
	case d == nil:
	case c.group.Named:
		d.Nodes = edit(d.Nodes)
	case d.Size != nil && (by < 0 || len(r.members[name]) > int(*d.Size)): // a shortfall is filled first
		d.Size = new(max(*d.Size+by, 0))
	case d.Min != nil && by < 0 && len(r.members[name]) < int(*d.Min):
		d.Min = new(*d.Min - 1)
	}
}
