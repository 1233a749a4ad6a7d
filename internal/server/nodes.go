package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/query"
)

// NodeName is exported, like the other embedded inputs, for huma to fill in.
type NodeName struct {
	Name string `path:"name"`
}

func (s *Server) nodeRoutes(routes huma.API) {
	route(routes, huma.Operation{Method: http.MethodGet, Path: "/v1/nodes", OperationID: "list-nodes", Summary: "List nodes"},
		func(_ context.Context, in *struct {
			Selector string `query:"selector" maxLength:"4096" example:"os=linux,rack in (a,b)"`
		}) (*tagged[api.NodeList], error) {
			nodes, err := s.plane.Query.Nodes(in.Selector)
			return &tagged[api.NodeList]{query.NodeETag(nodes...), api.NodeList{Nodes: nodes}}, err
		})

	route(routes, huma.Operation{Method: http.MethodGet, Path: "/v1/nodes/{name}", OperationID: "get-node", Summary: "Read a node"},
		func(_ context.Context, in *NodeName) (*tagged[api.Node], error) {
			node, err := s.plane.Query.Node(in.Name)
			return &tagged[api.Node]{query.NodeETag(node), node}, err
		})

	route(routes, changing(huma.Operation{Method: http.MethodPatch, Path: "/v1/nodes/{name}", OperationID: "change-node", Summary: "Change a node", Metadata: scoped}),
		func(ctx context.Context, in *struct {
			NodeName
			Conditions
			Body api.Patch
		}) (*accepted, error) {
			return accept(s.plane.Ops.Submit(ctx, in.submission(ctx), api.Request{Nodes: []string{in.Name}, Patch: in.Body}))
		})

	route(routes, huma.Operation{Method: http.MethodDelete, Path: "/v1/nodes/{name}", OperationID: "forget-node", Summary: "Forget a departed node, and free its name"},
		func(_ context.Context, in *NodeName) (*struct{}, error) { return nil, s.plane.Nodes.Forget(in.Name) })

	route(routes, huma.Operation{Method: http.MethodPost, Path: "/v1/nodes/{name}/readmit", OperationID: "readmit-node", Summary: "Let a reimaged host enrol under a node's name, and restore it"},
		func(ctx context.Context, in *struct {
			NodeName
			Body *api.Readmit
		}) (*reply[api.Readmission], error) {
			return replyWith(s.plane.Nodes.Readmit(caller(ctx), in.Name, orZero(in.Body)))
		})

	for action, summary := range map[api.Action]string{
		api.ActionCordon:   "Keep a node from getting new tasks",
		api.ActionDrain:    "Cordon a node and clear it of tasks",
		api.ActionUncordon: "Return a node to service",
	} {
		route(routes, changing(huma.Operation{Method: http.MethodPost, Path: "/v1/nodes/{name}/" + string(action), OperationID: string(action) + "-node", Summary: summary}),
			func(ctx context.Context, in *struct {
				NodeName
				Conditions
				Body *api.Options
			}) (*accepted, error) {
				patch := api.Patch{Action: action, Options: orZero(in.Body)}
				return accept(s.plane.Ops.Submit(ctx, in.submission(ctx), api.Request{Nodes: []string{in.Name}, Patch: patch}))
			})
	}
}

func (s *Server) fitRoute(routes huma.API) {
	route(routes, huma.Operation{Method: http.MethodGet, Path: "/v1/fit", OperationID: "fit", Summary: "Count how many tasks of one size fit, and where"},
		func(ctx context.Context, in *api.FitQuery) (*reply[api.Fit], error) {
			return replyWith(s.plane.Query.Fit(ctx, *in))
		})
}
