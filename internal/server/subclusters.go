package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/query"
)

type subclusterBody struct {
	api.Definition
	Reason string `json:"reason,omitempty" maxLength:"1024" doc:"Why, for the operation's record."`
}

func (s *Server) subclusterRoutes(routes huma.API) {
	const one = api.SubclustersPath + "/{name}"
	route(routes, endpoint(http.MethodGet, api.SubclustersPath, "list-subclusters", "List sub-clusters", forReaders),
		func(context.Context, *struct{}) (*tagged[api.SubclusterList], error) {
			list := s.plane.Query.Subclusters()
			return &tagged[api.SubclusterList]{query.SubclusterETag(list.Subclusters...), list}, nil
		})

	route(routes, endpoint(http.MethodGet, one, "get-subcluster", "Read a sub-cluster, and what runs in it", forReaders),
		func(_ context.Context, in *named) (*tagged[api.Subcluster], error) {
			c, err := s.plane.Query.Subcluster(in.Name)
			return &tagged[api.Subcluster]{query.SubclusterETag(c), c}, err
		})

	route(routes, changeEndpoint(http.MethodPut, one, "put-subcluster", "Create a sub-cluster, or replace its definition", scoped),
		func(ctx context.Context, in *namedChange[subclusterBody]) (*accepted, error) {
			return accept(s.plane.Ops.PutSubcluster(ctx, in.submission(ctx), in.Name, in.Body.Definition, in.Body.Reason))
		})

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
