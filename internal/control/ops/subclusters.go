package ops

import (
	"context"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/operation"
)

// PutSubcluster creates a sub-cluster, or replaces its definition.
func (s *Service) PutSubcluster(ctx context.Context, sub Submission, name string, d api.Definition, reason string) (api.Operation, error) {
	ask := func(now *subcluster.Snapshot) (subcluster.Request, error) {
		return now.Define(sub.By, map[string]api.Definition{name: d}, false)
	}
	return s.regroup(ctx, sub, regrouping{name, "put" + state.Digest(d), api.Options{Reason: reason}, ask})
}

// Apply makes several definitions hold.
func (s *Service) Apply(ctx context.Context, sub Submission, a api.Apply) (api.Operation, error) {
	ask := func(now *subcluster.Snapshot) (subcluster.Request, error) {
		return now.Define(sub.By, a.Subclusters, a.Prune)
	}
	return s.regroup(ctx, sub, regrouping{"", "apply" + state.Digest(a), a.Options, ask})
}

// DeleteSubcluster gives a sub-cluster's nodes back to the free pool.
func (s *Service) DeleteSubcluster(ctx context.Context, sub Submission, name string, options api.Options) (api.Operation, error) {
	ask := func(now *subcluster.Snapshot) (subcluster.Request, error) { return now.Delete(name) }
	return s.regroup(ctx, sub, regrouping{name, "delete" + state.Digest(options), options, ask})
}

// Resize changes how many members a sub-cluster has.
func (s *Service) Resize(ctx context.Context, sub Submission, name string, r api.Resize) (api.Operation, error) {
	ask := func(now *subcluster.Snapshot) (subcluster.Request, error) { return now.Resize(name, r.Sizing) }
	return s.regroup(ctx, sub, regrouping{name, "resize" + state.Digest(r), r.Options, ask})
}

// Move takes nodes to a sub-cluster, or to the free pool.
func (s *Service) Move(ctx context.Context, sub Submission, m api.Move) (api.Operation, error) {
	ask := func(now *subcluster.Snapshot) (subcluster.Request, error) { return now.Move(m.Nodes, m.To) }
	return s.regroup(ctx, sub, regrouping{"", "move" + state.Digest(m), m.Options, ask})
}

// A regrouping is a request about one sub-cluster, or with no name about the list of them.
type regrouping struct {
	name, digest string
	options      api.Options
	ask          func(*subcluster.Snapshot) (subcluster.Request, error)
}

// regroup is submit for sub-clusters, whose definitions are what If-Match is about.
func (s *Service) regroup(ctx context.Context, sub Submission, r regrouping) (api.Operation, error) {
	etag := sub.IfMatch
	sub.IfMatch = ""
	return s.submit(ctx, sub, r.digest+r.name, func(v *state.View) (*state.Draft, error) {
		if err := checkSubclustersMatch(v, etag, r.name); err != nil {
			return nil, err
		}
		now := subcluster.NewSnapshot(v)
		request, err := r.ask(now)
		if err != nil {
			return nil, err
		}
		d, err := now.Plan(sub.By, request)
		if err != nil {
			return nil, err
		}
		d.Request.Options = operation.Options(r.options)
		return d, nil
	})
}

func checkSubclustersMatch(v *state.View, etag, name string) error {
	if etag == "" {
		return nil
	}
	var revisions []int64
	for _, c := range v.Subclusters() {
		if !c.Deleting && (name == "" || c.Name == name) {
			revisions = append(revisions, c.Revision)
		}
	}
	switch now := query.ETag(revisions); {
	case name != "" && len(revisions) == 0:
		return fault.Stale.Errorf("there is no sub-cluster %q to match", name)
	case etag != "*" && etag != now:
		return fault.Stale.Errorf("a definition has changed since it was read: the ETag is now %s", now)
	}
	return nil
}
