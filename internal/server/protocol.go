package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"os"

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
		return s.engine.Call(r.Context(), caller(r.Context()).Name, api.Verb(r.PathValue("verb")), c)
	}), rollout.Node))
}

func jsonHandler[In, Out any](handle func(*http.Request, In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in In
		if r.Method == http.MethodPost {
			err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&in)
			switch {
			case errors.As(err, new(*http.MaxBytesError)):
				err = api.Errorf(http.StatusRequestEntityTooLarge, "the request is larger than %d MiB", maxBody>>20)
			case errors.Is(err, os.ErrDeadlineExceeded):
				err = api.Errorf(http.StatusRequestTimeout, "the request took over %s to arrive", bodyTimeout)
			case err != nil:
				err = api.Errorf(http.StatusBadRequest, "read request: %v", err)
			}
			if err != nil {
				writeProblem(w, err)
				return
			}
		}
		var out Out
		err := revoked(r.Context())
		if err == nil {
			out, err = handle(r, in)
		}
		if err != nil {
			writeProblem(w, cmp.Or(revoked(r.Context()), err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // the node asks again
	})
}
