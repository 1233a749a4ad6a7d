package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/doctor"
)

// doctorRoute is for admins, since it costs the master a read of the whole cluster.
func (s *Server) doctorRoute(routes huma.API) {
	route(routes, huma.Operation{Method: http.MethodGet, Path: "/v1/doctor", OperationID: "doctor", Summary: "Check the master, its ACLs, the agents and the nodes", Metadata: adminOnly},
		func(ctx context.Context, _ *struct{}) (*reply[api.Diagnosis], error) {
			nodes, err := s.plane.Query.Nodes("")
			if err != nil {
				return nil, err
			}
			return replyWith(doctor.Examine(ctx, s.master, doctor.Site{Nodes: nodes, Subclusters: s.plane.Query.Subclusters().Subclusters, Hostnames: s.plane.Query.Hostnames()}), nil)
		})
}
