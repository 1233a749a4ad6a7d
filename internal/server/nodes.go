package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/nodes"
	"github.com/attrctl/attrctl/internal/control/query"
)

func (s *Server) nodeRoutes(routes huma.API) {
	route(routes, endpoint(http.MethodGet, "/v1/nodes", "list-nodes", "List nodes", forReaders),
		func(_ context.Context, in *struct {
			Selector string `query:"selector" maxLength:"4096" example:"os=linux,rack in (a,b)" doc:"Only the nodes that match this selector."`
			All      bool   `query:"all" doc:"List unmanaged nodes too, and the hosts that wait for approval."`
		}) (_ *tagged[api.NodeList], err error) {
			var list api.NodeList
			if in.All {
				list, err = s.plane.Query.AllNodes(in.Selector)
			} else {
				list.Nodes, err = s.plane.Query.Nodes(in.Selector)
			}
			return &tagged[api.NodeList]{query.NodeETag(list.Nodes...), list}, err
		})

	route(routes, endpoint(http.MethodGet, "/v1/nodes/{name}", "get-node", "Read a node", forReaders),
		func(_ context.Context, in *named) (*tagged[api.Node], error) {
			node, err := s.plane.Query.Node(in.Name)
			return &tagged[api.Node]{query.NodeETag(node), node}, err
		})

	route(routes, changeEndpoint(http.MethodPatch, "/v1/nodes/{name}", "change-node", "Change a node", scoped),
		func(ctx context.Context, in *namedChange[api.Patch]) (*accepted, error) {
			return accept(s.plane.Ops.Submit(ctx, in.submission(ctx), api.Request{Nodes: []string{in.Name}, Patch: in.Body}))
		})

	route(routes, endpoint(http.MethodDelete, "/v1/nodes/{name}", "forget-node", "Forget a departed node, and free its name", adminOnly),
		func(_ context.Context, in *named) (*struct{}, error) { return nil, s.plane.Nodes.Forget(in.Name) })

	route(routes, endpoint(http.MethodPost, "/v1/nodes/{name}/readmit", "readmit-node", "Let a reimaged host enrol under a node's name, and restore it", adminOnly),
		func(ctx context.Context, in *namedBody[*api.Readmit]) (*reply[api.Readmission], error) {
			return replyWith(s.plane.Nodes.Readmit(caller(ctx), in.Name, orZero(in.Body)))
		})

	route(routes, endpoint(http.MethodPost, "/v1/nodes/{name}/approve", "approve-node", "Approve a host that waits under a node's name", adminOnly),
		func(ctx context.Context, in *namedBody[*api.Approve]) (*reply[api.WaitingHost], error) {
			return replyWith(s.plane.Nodes.Approve(caller(ctx), in.Name, orZero(in.Body)))
		})

	for action, summary := range map[api.Action]string{
		api.ActionCordon:   "Keep a node from getting new tasks",
		api.ActionDrain:    "Cordon a node and clear it of tasks",
		api.ActionUncordon: "Return a node to service",
	} {
		route(routes, changeEndpoint(http.MethodPost, "/v1/nodes/{name}/"+string(action), string(action)+"-node", summary, scoped),
			func(ctx context.Context, in *namedChange[*api.Options]) (*accepted, error) {
				patch := api.Patch{Action: action, Options: orZero(in.Body)}
				return accept(s.plane.Ops.Submit(ctx, in.submission(ctx), api.Request{Nodes: []string{in.Name}, Patch: patch}))
			})
	}

	route(routes, changeEndpoint(http.MethodPost, "/v1/nodes/{name}/maintain", "maintain-node", "Clear a node, run a hook on it, and return it to service", scoped),
		func(ctx context.Context, in *namedChange[api.Maintenance]) (*accepted, error) {
			patch := api.Patch{Action: api.ActionMaintain, Hook: in.Body.Hook, Options: in.Body.Options}
			return accept(s.plane.Ops.Submit(ctx, in.submission(ctx), api.Request{Nodes: []string{in.Name}, Patch: patch}))
		})
}

// protocolRoutes are for nodeagent alone, so they stay out of the OpenAPI
// document. Unknown fields are let through: nodes and server upgrade apart.
func (s *Server) protocolRoutes(mux *http.ServeMux) {
	mux.Handle("POST /v1/node/join", s.guard(jsonHandler(func(r *http.Request, j api.Join) (struct{}, error) {
		return struct{}{}, s.plane.Nodes.Join(s.withAddress(r), j)
	}), auth.Joiner))
	mux.Handle("POST /v1/node/first-attributes", s.guard(jsonHandler(func(_ *http.Request, h api.NewHost) (attributes.Patch, error) {
		return s.plane.Subclusters.FirstAttributes(h), nil
	}), auth.Joiner))
	mux.Handle("GET "+api.WorkPath, s.guard(jsonHandler(func(r *http.Request, _ struct{}) (api.Work, error) {
		work, err := s.plane.Nodes.Poll(r.Context(), caller(r.Context()).Name, r.URL.Query().Get("after"))
		if errors.Is(err, context.Canceled) {
			err = errors.New("this server has stopped, or no longer leads")
		}
		return work, err
	}), auth.Node))
	mux.Handle("POST /v1/node/report", s.guard(jsonHandler(func(r *http.Request, report api.Report) (struct{}, error) {
		return struct{}{}, s.plane.Nodes.Report(s.withAddress(r), caller(r.Context()).Name, report)
	}), auth.Node))
	mux.Handle("POST /v1/node/master/{verb}", s.guard(jsonHandler(func(r *http.Request, c api.Call) (change.MasterView, error) {
		ctx := context.WithValue(s.withAddress(r), verbKey{}, true)
		return s.plane.Nodes.Call(ctx, caller(ctx).Name, api.Verb(r.PathValue("verb")), c)
	}), auth.Node))
}

func (s *Server) withAddress(r *http.Request) context.Context {
	return nodes.WithAddress(r.Context(), s.addresses.clientOf(r))
}
