package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
)

// statusRoutes answer from the picture of the cluster, and cost the master nothing.
func (s *Server) statusRoutes(routes huma.API) {
	route(routes, endpoint(http.MethodGet, "/v1/status", "status", "List all that needs attention", forReaders),
		func(context.Context, *struct{}) (*reply[api.Status], error) {
			return replyWith(s.plane.Query.Status(), nil)
		})

	route(routes, endpoint(http.MethodGet, "/v1/tasks", "list-tasks", "List the tasks on every agent", forReaders),
		func(_ context.Context, in *api.TaskQuery) (*reply[api.TaskList], error) {
			return replyWith(s.plane.Query.Tasks(*in))
		})

	route(routes, endpoint(http.MethodGet, "/v1/why", "why", "Say why work is not placed", forReaders),
		func(_ context.Context, in *api.WhyQuery) (*reply[api.Why], error) {
			return replyWith(s.plane.Query.Why(*in))
		})

	route(routes, endpoint(http.MethodGet, "/v1/fit", "fit", "Count how many tasks of one size fit, and where", forReaders),
		func(_ context.Context, in *api.FitQuery) (*reply[api.Fit], error) {
			return replyWith(s.plane.Query.Fit(*in))
		})
}
