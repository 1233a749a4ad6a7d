package server

import (
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

// itemsOfKind keeps the status to one screen, however many nodes have the same trouble.
const itemsOfKind = 3

// statusPage gives a whole page only of the kind that is asked for.
func (s *Server) statusPage(_ *http.Request, q url.Values) (api.StatusPage, error) {
	page := api.StatusPage{Status: s.plane.Query.Status(), Kinds: []api.Page[api.StatusItem]{}}
	for items := slices.Concat(page.Problems, page.Notes); len(items) > 0; {
		kind, span := items[0].Kind, api.Span{Limit: itemsOfKind}
		if kind == q.Get("kind") {
			span = spanOf(q.Get("offset"), rowsPerPage)
		}
		alike := slices.IndexFunc(items, func(item api.StatusItem) bool { return item.Kind != kind })
		if alike < 0 {
			alike = len(items)
		}
		page.Kinds = append(page.Kinds, api.PageOf(items[:alike], span))
		items = items[alike:]
	}
	page.Problems, page.Notes = nil, nil
	return page, nil
}

func (s *Server) workPage(_ *http.Request, q url.Values) (api.WorkPage[api.Job], error) {
	return s.plane.Query.Jobs(q.Get("find"), spanOf(q.Get("offset"), rowsPerPage)), nil
}

func (s *Server) tasksPage(_ *http.Request, q url.Values) (api.WorkPage[api.Task], error) {
	list, err := s.plane.Query.Tasks(api.TaskQuery{Node: q.Get("node"), Framework: q.Get("framework"), Subcluster: q.Get("subcluster"), Job: q.Get("job")})
	return api.WorkPage[api.Task]{Page: api.PageOf(list.Tasks, spanOf(q.Get("offset"), rowsPerPage)), Doubt: list.Doubt}, err
}

func (s *Server) historyPage(r *http.Request, q url.Values) (api.History, error) {
	return s.plane.History.Read(time.Now(), r.PathValue("name"), q.Get("window"))
}
