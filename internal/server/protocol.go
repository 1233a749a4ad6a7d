package server

import (
	"context"
	"net/http"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/rollout"
	"github.com/attrctl/attrctl/restart"
)

// protocolRoutes are for nodeagent alone, so they stay out of the OpenAPI
// document. Unknown fields are let through: nodes and server upgrade apart.
func (s *Server) protocolRoutes(mux *http.ServeMux) {
	mux.Handle("POST /v1/node/join", s.guard(jsonHandler(func(_ *http.Request, j api.Join) (struct{}, error) {
		return struct{}{}, s.engine.Join(j)
	}), rollout.Joiner))
	mux.Handle("GET /v1/node/work", s.guard(http.HandlerFunc(s.poll), rollout.Node))
	mux.Handle("POST /v1/node/report", s.guard(jsonHandler(func(r *http.Request, report api.Report) (struct{}, error) {
		return struct{}{}, s.engine.Report(caller(r.Context()).Name, report)
	}), rollout.Node))
	mux.Handle("POST /v1/node/master/{verb}", s.guard(jsonHandler(func(r *http.Request, c api.Call) (restart.MasterView, error) {
		return s.engine.Call(context.WithValue(r.Context(), verbKey{}, true), caller(r.Context()).Name, api.Verb(r.PathValue("verb")), c)
	}), rollout.Node))
}
