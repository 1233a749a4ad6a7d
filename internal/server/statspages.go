package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/httpapi"
	"github.com/attrctl/attrctl/internal/stats/replicas"
)

// statsFilter reads the selection of a view. Its period starts at since, or else a window before its
// end, and ends at until, or else now. With neither since nor window, it is all that is kept.
func statsFilter(q url.Values) (db.Filter, error) {
	f, err := httpapi.Selection{
		Framework: q.Get("framework"), Job: q.Get("job"), Task: q.Get("task"), Name: q.Get("name"), Node: q.Get("node"), File: q.Get("file"),
		Since: q.Get("since"), Until: q.Get("until"),
	}.Filter()
	if err != nil {
		return f, api.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	if f.Since.IsZero() && !q.Has("window") {
		return f, nil
	}
	if f.Until.IsZero() {
		f.Until = time.Now()
	}
	if f.Since.IsZero() {
		window, err := httpapi.ParseDuration(q.Get("window"))
		if err != nil || window < time.Minute {
			return f, api.Errorf(http.StatusUnprocessableEntity, "window is %.40q; want a duration from 1m up, such as 15m or 7d", q.Get("window"))
		}
		f.Since = f.Until.Add(-window)
	}
	return f, nil
}

func (s *Server) histories(r *http.Request) replicas.Histories {
	return s.stats.As(r.Header.Get("Authorization"))
}

type jobsPage struct {
	api.Page[db.Job]
	Missing []replicas.Missing `json:"missing,omitempty"`
}

func (s *Server) jobsPage(r *http.Request, q url.Values) (jobsPage, error) {
	filter, err := statsFilter(q)
	if err != nil {
		return jobsPage{}, err
	}
	jobs, missing, err := s.histories(r).Jobs(r.Context(), filter)
	find := strings.ToLower(q.Get("find"))
	jobs = slices.DeleteFunc(jobs, func(j db.Job) bool { return !strings.Contains(strings.ToLower(j.Framework+" "+j.Name), find) })
	return jobsPage{api.PageOf(jobs, spanOf(q.Get("offset"), rowsPerPage)), missing}, err
}

type chartsPage struct {
	db.Charts
	Missing []replicas.Missing `json:"missing,omitempty"`
}

func (s *Server) charts(r *http.Request, q url.Values) (chartsPage, error) {
	filter, err := statsFilter(q)
	if err != nil {
		return chartsPage{}, err
	}
	query := db.ChartQuery{Filter: filter, BySubcluster: q.Get("by") == "subcluster", Sum: q.Get("combine") == "sum", Metric: q.Get("metric"), Line: q.Get("line")}
	if label, ok := strings.CutPrefix(q.Get("by"), "label:"); ok {
		query.Label = label
	}
	charts, missing, err := s.histories(r).Charts(r.Context(), query)
	return chartsPage{charts, missing}, err
}

// A recordsPage has the latest records first. Older is the before of the next page, if there is one.
type recordsPage struct {
	Records []db.Record        `json:"records"`
	Older   string             `json:"older,omitempty"`
	Missing []replicas.Missing `json:"missing,omitempty"`
}

func (s *Server) recordsPage(r *http.Request, q url.Values) (recordsPage, error) {
	filter, err := statsFilter(q)
	if err != nil {
		return recordsPage{}, err
	}
	before, err := db.ParsePlace(q.Get("before"))
	if err != nil {
		return recordsPage{}, api.Errorf(http.StatusUnprocessableEntity, "before: %v", err)
	}
	found, missing, err := s.histories(r).Newest(r.Context(), db.NewestQuery{Filter: filter, Before: before, Limit: rowsPerPage})
	records, older := db.MergeNewest(found, rowsPerPage)
	return recordsPage{records, older, missing}, err
}
