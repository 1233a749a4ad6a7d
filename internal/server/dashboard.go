package server

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/server/dashboard"
	"github.com/attrctl/attrctl/internal/stats/db"
)

const (
	poolsPerPage = 8
	rowsPerPage  = 50
	// listedOperations is as many as the history keeps.
	listedOperations = 1000
	maxChartWindow   = 24 * time.Hour
)

// dashboardRoutes serves the page, and the reads that give it one screen of a
// large fleet at a time. They are for that page alone, so they stay out of the
// OpenAPI document. It makes its changes through the same routes as the CLI.
func (s *Server) dashboardRoutes(mux *http.ServeMux) {
	dashboard.Register(mux)
	for pattern, handler := range map[string]http.Handler{
		"GET /v1/dashboard/fleet":           dashboardRead(s.fleetPage),
		"GET /v1/dashboard/names":           dashboardRead(s.nodeNames),
		"GET /v1/dashboard/operations":      dashboardRead(s.operationsPage),
		"GET /v1/dashboard/operations/{id}": dashboardRead(s.operationPage),
		"GET /v1/dashboard/jobs":            dashboardRead(s.jobsPage),
		"GET /v1/dashboard/charts":          dashboardRead(s.charts),
	} {
		mux.Handle(pattern, s.guard(handler, readers...))
	}
	// This only reads, but thousands of names do not fit in a URL.
	mux.Handle("POST /v1/dashboard/etag", s.guard(jsonHandler(func(_ *http.Request, names []string) (string, error) {
		return s.plane.Query.NodesETag(names)
	}), auth.Admin))
}

func dashboardRead[Out any](read func(*http.Request, url.Values) (Out, error)) http.Handler {
	return jsonHandler(func(r *http.Request, _ struct{}) (Out, error) { return read(r, r.URL.Query()) })
}

// spanOf takes an offset that is not a number for the start of the list.
func spanOf(offset string, limit int) api.Span {
	n, _ := strconv.Atoi(offset)
	return api.Span{Offset: n, Limit: limit}
}

func nodeFilter(q url.Values) api.NodeFilter {
	f := api.NodeFilter{Selector: q.Get("selector"), Find: q.Get("find"), State: api.NodeState(q.Get("state"))}
	if name := q.Get("subcluster"); name != "" || q.Has("free") {
		f.Subcluster = &name
	}
	return f
}

func (s *Server) fleetPage(_ *http.Request, q url.Values) (api.Overview, error) {
	return s.plane.Query.Overview(nodeFilter(q), spanOf(q.Get("pools"), poolsPerPage), spanOf(q.Get("offset"), rowsPerPage))
}

func (s *Server) nodeNames(_ *http.Request, q url.Values) ([]string, error) {
	return s.plane.Query.NodeNames(nodeFilter(q))
}

func (s *Server) operationsPage(_ *http.Request, q url.Values) (api.Page[api.Operation], error) {
	page := api.PageOf(s.plane.Query.Operations(api.State(q.Get("state")), listedOperations), spanOf(q.Get("offset"), rowsPerPage))
	for i := range page.Items {
		page.Items[i].Request.Nodes = nil
	}
	return page, nil
}

// attention orders an operation's nodes, so that its first page has what matters.
var attention = map[api.State]int{api.Failed: -3, api.Running: -2, api.Skipped: -1}

func (s *Server) operationPage(r *http.Request, q url.Values) (api.OperationPage, error) {
	now, cancel := context.WithCancel(r.Context())
	cancel() // so as not to wait for its end
	op, err := s.plane.Query.Operation(now, caller(now), r.PathValue("id"), 0)
	state := api.State(q.Get("state"))
	parts := slices.DeleteFunc(op.Nodes, func(n api.NodeChange) bool { return state != "" && n.State != state })
	if len(parts) > rowsPerPage {
		slices.SortStableFunc(parts, func(a, b api.NodeChange) int { return cmp.Compare(attention[a.State], attention[b.State]) })
	}
	op.Nodes, op.Request.Nodes = nil, nil
	return api.OperationPage{Operation: op, Parts: api.PageOf(parts, spanOf(q.Get("offset"), rowsPerPage))}, err
}

func chartWindow(q url.Values) (time.Duration, error) {
	window, err := time.ParseDuration(q.Get("window"))
	if err != nil || window < time.Minute || window > maxChartWindow {
		return 0, api.Errorf(http.StatusUnprocessableEntity, "window is %.40q; want a duration from 1m to 24h", q.Get("window"))
	}
	return window, nil
}

type jobsPage struct {
	api.Page[db.Job]
	// Cut is how far back the list goes, if there was too much to read the whole window.
	Cut time.Time `json:"cut,omitzero"`
}

func (s *Server) jobsPage(r *http.Request, q url.Values) (page jobsPage, err error) {
	window, err := chartWindow(q)
	if err != nil {
		return page, err
	}
	since, find := time.Now().Add(-window), strings.ToLower(q.Get("find"))
	jobs, reached, err := s.stats.Jobs(r.Context(), since)
	jobs = slices.DeleteFunc(jobs, func(j db.Job) bool {
		return !strings.Contains(strings.ToLower(j.Framework+" "+j.Name+" "+j.File), find)
	})
	if page.Page = api.PageOf(jobs, spanOf(q.Get("offset"), rowsPerPage)); reached.After(since) {
		page.Cut = reached
	}
	return page, err
}

func (s *Server) charts(r *http.Request, q url.Values) (db.Charts, error) {
	window, err := chartWindow(q)
	if err != nil {
		return db.Charts{}, err
	}
	query := db.ChartQuery{
		Job:   db.JobID{Framework: q.Get("framework"), Name: q.Get("name"), File: q.Get("file")},
		Until: time.Now(), Window: window, BySubcluster: q.Get("by") == "subcluster", Sum: q.Get("combine") == "sum",
		Metric: q.Get("metric"), Line: q.Get("line"),
	}
	if label, ok := strings.CutPrefix(q.Get("by"), "label:"); ok {
		query.Label = label
	}
	return s.stats.Charts(r.Context(), query)
}
