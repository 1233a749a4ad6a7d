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
	route(routes, huma.Operation{Method: http.MethodGet, Path: api.SubclustersPath, OperationID: "list-subclusters", Summary: "List sub-clusters"},
		func(context.Context, *struct{}) (*tagged[api.SubclusterList], error) {
			list := s.plane.Query.Subclusters()
			return &tagged[api.SubclusterList]{query.SubclusterETag(list.Subclusters...), list}, nil
		})

	route(routes, huma.Operation{Method: http.MethodGet, Path: one, OperationID: "get-subcluster", Summary: "Read a sub-cluster, and what runs in it"},
		func(_ context.Context, in *named) (*tagged[api.Subcluster], error) {
			c, err := s.plane.Query.Subcluster(in.Name)
			return &tagged[api.Subcluster]{query.SubclusterETag(c), c}, err
		})

	route(routes, changing(huma.Operation{Method: http.MethodPut, Path: one, OperationID: "put-subcluster", Summary: "Create a sub-cluster, or replace its definition", Metadata: scoped}),
		func(ctx context.Context, in *namedChange[subclusterBody]) (*accepted, error) {
			return accept(s.plane.Ops.PutSubcluster(ctx, in.submission(ctx), in.Name, in.Body.Definition, in.Body.Reason))
		})

	route(routes, changing(huma.Operation{Method: http.MethodDelete, Path: one, OperationID: "delete-subcluster", Summary: "Delete a sub-cluster, and give its nodes back", Metadata: scoped}),
		func(ctx context.Context, in *namedChange[*api.Options]) (*accepted, error) {
			return accept(s.plane.Ops.DeleteSubcluster(ctx, in.submission(ctx), in.Name, orZero(in.Body)))
		})

	route(routes, changing(huma.Operation{Method: http.MethodPost, Path: api.SubclustersPath, OperationID: "apply-subclusters", Summary: "Make several definitions hold, in one operation", Metadata: scoped}),
		func(ctx context.Context, in *bulkChange[api.Apply]) (*accepted, error) {
			return accept(s.plane.Ops.Apply(ctx, in.submission(ctx), in.Body))
		})

	route(routes, changing(huma.Operation{Method: http.MethodPost, Path: one + "/resize", OperationID: "resize-subcluster", Summary: "Change a sub-cluster's size, or its min and max", Metadata: scoped}),
		func(ctx context.Context, in *namedChange[api.Resize]) (*accepted, error) {
			return accept(s.plane.Ops.Resize(ctx, in.submission(ctx), in.Name, in.Body))
		})

	route(routes, changing(huma.Operation{Method: http.MethodPost, Path: "/v1/moves", OperationID: "move-nodes", Summary: "Move nodes to a sub-cluster, or to the free pool", Metadata: scoped}),
		func(ctx context.Context, in *bulkChange[api.Move]) (*accepted, error) {
			return accept(s.plane.Ops.Move(ctx, in.submission(ctx), in.Body))
		})

	route(routes, huma.Operation{Method: http.MethodPost, Path: one + "/demand", OperationID: "post-demand", Summary: "Say what an elastic sub-cluster's scheduler has queued", Metadata: scoped},
		func(ctx context.Context, in *namedBody[api.Demand]) (*reply[api.Subcluster], error) {
			return replyWith(s.plane.Subclusters.Demand(caller(ctx), in.Name, in.Body))
		})
}
