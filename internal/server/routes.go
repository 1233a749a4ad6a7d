package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/version"
)

// routes returns them all. requests is the counter that /metrics shows.
func (s *Server) routes(requests prometheus.Collector) *http.ServeMux {
	config := huma.DefaultConfig("attrctl", version.String())
	config.Info.Description = "Changes the attributes and roles of running Mesos agents."
	// huma's docs page loads from a CDN, and its hooks add $schema to every body.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Formats = boundedFormats()
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"bearer": {}}}

	mux := http.NewServeMux()
	routes := humago.New(mux, config)
	routes.UseMiddleware(s.checkToken)
	s.tokenRoutes(routes)
	s.doctorRoute(routes)
	s.nodeRoutes(routes)
	s.statusRoutes(routes)
	s.operationRoutes(routes)
	s.subclusterRoutes(routes)
	s.eventRoutes(routes)
	s.statsRoutes(routes, mux)
	s.backupRoutes(routes)
	s.dashboardRoutes(mux)
	s.protocolRoutes(mux)
	s.metricsRoute(mux, requests)
	route(routes, huma.Operation{
		Method: http.MethodGet, Path: "/healthz", OperationID: "health", Summary: "Answer once the server can serve",
		Security: []map[string][]string{{}}, Metadata: public,
	}, func(context.Context, *struct{}) (*reply[health], error) { return replyWith(health{OK: true}, nil) })
	return mux
}

func (s *Server) handler() http.Handler {
	limits, requests := newLimits(), newRequestCounter()
	mux := s.routes(requests)
	return http.HandlerFunc(func(plain http.ResponseWriter, r *http.Request) {
		w := &statusWriter{ResponseWriter: plain}
		_, pattern := mux.Handler(r)
		defer func() { requests.WithLabelValues(cmp.Or(pattern, "none"), w.code()).Inc() }()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		limitBodyTime(w, r)
		if pattern == "" {
			noRoute(w, r, mux)
			return
		}
		// `curl -d` calls any body a form. No route takes one, and none uses cookies.
		if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
			r.Header.Set("Content-Type", "application/json")
		}
		mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), limitsKey{}, limits)))
	})
}

// noRoute stands in for the mux's own refusals, which are plain text.
func noRoute(w http.ResponseWriter, r *http.Request, mux *http.ServeMux) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		writeProblem(w, api.Errorf(http.StatusNotFound, "there is no route %s %s; /openapi.json lists them", r.Method, r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, api.Errorf(http.StatusMethodNotAllowed, "%s takes %s, not %s", r.URL.Path, strings.Join(allowed, ", "), r.Method))
}

type health struct {
	OK bool `json:"ok" doc:"Always true."`
}

// route registers a handler, and gives its errors their statuses.
func route[In, Out any](routes huma.API, op huma.Operation, handle func(context.Context, *In) (*Out, error)) {
	op.MaxBodyBytes, op.BodyReadTimeout = cmp.Or(op.MaxBodyBytes, maxBody), cmp.Or(op.BodyReadTimeout, bodyTimeout)
	// A dry_run that is misspelt must not let a change through, nor a misspelt filter return everything.
	// Load balancers add parameters of their own to a health check.
	op.RejectUnknownQueryParameters = op.Path != "/healthz"
	huma.Register(routes, op, func(ctx context.Context, in *In) (out *Out, err error) {
		// The token may have gone while the body arrived, or while a read was held.
		if err = revoked(ctx); err == nil {
			out, err = handle(ctx, in)
		}
		if op.Method == http.MethodGet {
			err = cmp.Or(revoked(ctx), err)
		}
		if statusOf(err) != 0 {
			err = problemOf(err)
		}
		return out, err
	})
}

func endpoint(method, path, id, summary string, access map[string]any) huma.Operation {
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, Metadata: access}
}

// A reply is a body with no headers of its own.
type reply[T any] struct{ Body T }

func replyWith[T any](body T, err error) (*reply[T], error) { return &reply[T]{body}, err }

// A tagged is a body with its entity tag.
type tagged[T any] struct {
	ETag string `header:"ETag" doc:"Send it as If-Match, and a change fails if what was read has changed since."`
	Body T
}

// orZero stands in for a body that was left out.
func orZero[T any](body *T) (zero T) {
	if body == nil {
		return zero
	}
	return *body
}

// jsonHandler is route for what huma does not serve.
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
