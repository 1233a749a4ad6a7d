package server

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/query"
)

// A subclusterBody is a definition. The rest of what a GET gives may come with it, and is ignored.
type subclusterBody struct {
	api.Subcluster
	Reason string `json:"reason,omitempty" maxLength:"1024" doc:"Why, for the operation's record."`
}

func (s *Server) subclusterRoutes(routes huma.API) {
	const one = api.SubclustersPath + "/{name}"
	route(routes, endpoint(http.MethodGet, api.SubclustersPath, "list-subclusters", "List sub-clusters", forReaders),
		func(_ context.Context, in *struct {
			Labels []string `query:"label,explode" maxItems:"32" doc:"Only those with this label: KEY=VALUE, or KEY for any value. Repeat it to require several."`
		}) (*tagged[api.SubclusterList], error) {
			list := s.plane.Query.Subclusters()
			etag := query.SubclusterETag(list.Subclusters...) // a POST's If-Match is about them all
			list.Subclusters = slices.DeleteFunc(list.Subclusters, func(c api.Subcluster) bool { return !c.HasLabels(in.Labels) })
			return &tagged[api.SubclusterList]{etag, list}, nil
		})

	route(routes, endpoint(http.MethodGet, one, "get-subcluster", "Read a sub-cluster, and what runs in it", forReaders),
		func(_ context.Context, in *named) (*tagged[api.Subcluster], error) {
			c, err := s.plane.Query.Subcluster(in.Name)
			return &tagged[api.Subcluster]{query.SubclusterETag(c), c}, err
		})

	route(routes, changeEndpoint(http.MethodPut, one, "put-subcluster", "Create a sub-cluster, or replace its definition", scoped),
		s.putSubcluster)

	route(routes, changeEndpoint(http.MethodDelete, one, "delete-subcluster", "Delete a sub-cluster, and give its nodes back", scoped),
		func(ctx context.Context, in *namedChange[*api.Options]) (*accepted, error) {
			return accept(s.plane.Ops.DeleteSubcluster(ctx, in.submission(ctx), in.Name, orZero(in.Body)))
		})

	route(routes, changeEndpoint(http.MethodPost, api.SubclustersPath, "apply-subclusters", "Make several definitions hold, in one operation", scoped),
		func(ctx context.Context, in *bulkChange[api.Apply]) (*accepted, error) {
			return accept(s.plane.Ops.Apply(ctx, in.submission(ctx), in.Body))
		})

	route(routes, changeEndpoint(http.MethodPost, one+"/resize", "resize-subcluster", "Change a sub-cluster's size, or its min and max", scoped),
		func(ctx context.Context, in *namedChange[api.Resize]) (*accepted, error) {
			return accept(s.plane.Ops.Resize(ctx, in.submission(ctx), in.Name, in.Body))
		})

	route(routes, changeEndpoint(http.MethodPost, one+"/clear", "clear-subcluster", "Take the foreign tasks off a sub-cluster's members", adminOnly),
		func(ctx context.Context, in *namedChange[api.Options]) (*accepted, error) {
			return accept(s.plane.Ops.Clear(ctx, in.submission(ctx), in.Name, in.Body))
		})

	route(routes, changeEndpoint(http.MethodPost, "/v1/moves", "move-nodes", "Move nodes to a sub-cluster, or to the free pool", scoped),
		func(ctx context.Context, in *bulkChange[api.Move]) (*accepted, error) {
			return accept(s.plane.Ops.Move(ctx, in.submission(ctx), in.Body))
		})

	route(routes, endpoint(http.MethodPost, one+"/demand", "post-demand", "Say what an elastic sub-cluster's scheduler has queued", scoped),
		func(ctx context.Context, in *namedBody[api.Demand]) (*reply[api.Subcluster], error) {
			return replyWith(s.plane.Subclusters.Demand(caller(ctx), in.Name, in.Body))
		})
}

func (s *Server) putSubcluster(ctx context.Context, in *struct {
	Name string `path:"name" doc:"The sub-cluster's name."`
	Conditions
	IfNoneMatch string `header:"If-None-Match" enum:"*" doc:"Only create it. The answer is 412 if it exists."`
	Body        subclusterBody
}) (*accepted, error) {
	if name := in.Body.Name; name != "" && name != in.Name {
		return nil, api.Errorf(http.StatusUnprocessableEntity, "the body is that of %q, and the path names %q; leave name out to make a copy", name, in.Name)
	}
	sub := in.submission(ctx)
	if in.IfNoneMatch != "" {
		sub.Creates = in.Name
	}
	return accept(s.plane.Ops.PutSubcluster(ctx, sub, in.Name, in.Body.Definition, in.Body.Reason))
}
