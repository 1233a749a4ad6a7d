package server

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/version"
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
	s.fitRoute(routes)
	s.operationRoutes(routes)
	s.subclusterRoutes(routes)
	s.eventRoutes(routes)
	s.statsRoutes(routes)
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
	OK bool `json:"ok"`
}
