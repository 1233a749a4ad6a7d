package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
)

func (s *Server) fitRoute(routes huma.API) {
	route(routes, huma.Operation{Method: http.MethodGet, Path: "/v1/fit", OperationID: "fit", Summary: "Count how many tasks of one size fit, and where"},
		func(ctx context.Context, in *api.FitQuery) (*reply[api.Fit], error) {
			return replyWith(s.engine.Fit(ctx, *in))
		})
}
