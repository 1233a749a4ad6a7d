package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/restart"
)

// protocolRoutes are for nodeagent alone, so they stay out of the OpenAPI
// document. Unknown fields are let through: nodes and server upgrade apart.
func (s *Server) protocolRoutes(mux *http.ServeMux) {
	mux.Handle("POST /v1/node/join", s.guard(jsonHandler(func(_ *http.Request, j api.Join) (struct{}, error) {
		return struct{}{}, s.plane.Nodes.Join(j)
	}), auth.Joiner))
	mux.Handle("GET /v1/node/work", s.guard(jsonHandler(func(r *http.Request, _ struct{}) (api.Work, error) {
		work, err := s.plane.Nodes.Poll(r.Context(), caller(r.Context()).Name, r.URL.Query().Get("after"))
		if errors.Is(err, context.Canceled) {
			err = errors.New("this server has stopped, or no longer leads")
		}
		return work, err
	}), auth.Node))
	mux.Handle("POST /v1/node/report", s.guard(jsonHandler(func(r *http.Request, report api.Report) (struct{}, error) {
		return struct{}{}, s.plane.Nodes.Report(r.Context(), caller(r.Context()).Name, report)
	}), auth.Node))
	mux.Handle("POST /v1/node/master/{verb}", s.guard(jsonHandler(func(r *http.Request, c api.Call) (restart.MasterView, error) {
		ctx := context.WithValue(r.Context(), verbKey{}, true)
		return s.plane.Nodes.Call(ctx, caller(ctx).Name, api.Verb(r.PathValue("verb")), c)
	}), auth.Node))
}
