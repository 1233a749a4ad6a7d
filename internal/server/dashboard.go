package server

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/server/dashboard"
)

const (
	poolsPerPage = 8
	rowsPerPage  = 50
	// listedOperations is as many as the history keeps.
	listedOperations = 1000
)

// dashboardRoutes serves the page, and the reads that give it one screen of a
// large fleet at a time. They are for that page alone, so they stay out of the
// OpenAPI document. It makes its changes through the same routes as the CLI.
func (s *Server) dashboardRoutes(mux *http.ServeMux) {
	dashboard.Register(mux)
	for pattern, handler := range map[string]http.Handler{
		"GET /v1/dashboard/status":          dashboardRead(s.statusPage),
		"GET /v1/dashboard/work":            dashboardRead(s.workPage),
		"GET /v1/dashboard/tasks":           dashboardRead(s.tasksPage),
		"GET /v1/dashboard/history/{name}":  dashboardRead(s.historyPage),
		"GET /v1/dashboard/fleet":           dashboardRead(s.fleetPage),
		"GET /v1/dashboard/names":           dashboardRead(s.nodeNames),
		"GET /v1/dashboard/operations":      dashboardRead(s.operationsPage),
		"GET /v1/dashboard/operations/{id}": dashboardRead(s.operationPage),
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

func (s *Server) operationsPage(_ *http.Request, q url.Values) (api.Page[api.OperationRow], error) {
	filter := query.OperationFilter{State: api.State(q.Get("state")), Node: q.Get("node")}
	undos := s.plane.Query.Undos()
	var rows []api.OperationRow
	for _, op := range s.plane.Query.Operations(filter, listedOperations) {
		op.Request.Nodes = nil
		rows = append(rows, api.OperationRow{Operation: op, Undo: undos[op.ID]})
	}
	return api.PageOf(rows, spanOf(q.Get("offset"), rowsPerPage)), nil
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
	page := api.OperationPage{Parts: api.PageOf(parts, spanOf(q.Get("offset"), rowsPerPage))}
	page.Operation, page.Undo = op, s.plane.Query.Undos()[op.ID]
	if by := caller(now); by.Kind == auth.Admin && op.State.Ended() {
		if refusal := s.plane.Ops.CheckUndo(by, op.ID); refusal != nil {
			page.NoUndo = refusal.Error()
		}
	}
	return page, err
}
