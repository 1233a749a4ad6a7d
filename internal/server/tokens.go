package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
)

func (s *Server) tokenRoutes(routes huma.API) {
	route(routes, huma.Operation{Method: http.MethodGet, Path: "/v1/whoami", OperationID: "whoami", Summary: "Say whose token this is"},
		func(ctx context.Context, _ *struct{}) (*reply[api.Caller], error) {
			id := caller(ctx)
			return replyWith(api.Caller{Name: id.Name, Kind: string(id.Kind)}, nil)
		})
}
