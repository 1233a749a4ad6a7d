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

const maxChartWindow = 366 * 24 * time.Hour

func chartWindow(q url.Values) (time.Duration, error) {
	window, err := httpapi.ParseDuration(q.Get("window"))
	if err != nil || window < time.Minute || window > maxChartWindow {
		return 0, api.Errorf(http.StatusUnprocessableEntity, "window is %.40q; want a duration from 1m to 366d", q.Get("window"))
	}
	return window, nil
}

type jobsPage struct {
	api.Page[db.Job]
	Missing []replicas.Missing `json:"missing,omitempty"`
}

func (s *Server) jobsPage(r *http.Request, q url.Values) (jobsPage, error) {
	window, err := chartWindow(q)
	if err != nil {
		return jobsPage{}, err
	}
	jobs, missing, err := s.stats.As(r.Header.Get("Authorization")).Jobs(r.Context(), time.Now().Add(-window))
	find := strings.ToLower(q.Get("find"))
	jobs = slices.DeleteFunc(jobs, func(j db.Job) bool { return !strings.Contains(strings.ToLower(j.Framework+" "+j.Name), find) })
	return jobsPage{api.PageOf(jobs, spanOf(q.Get("offset"), rowsPerPage)), missing}, err
}

type chartsPage struct {
	db.Charts
	Missing []replicas.Missing `json:"missing,omitempty"`
}

func (s *Server) charts(r *http.Request, q url.Values) (chartsPage, error) {
	window, err := chartWindow(q)
	if err != nil {
		return chartsPage{}, err
	}
	filter, err := httpapi.Selection{
		Framework: q.Get("framework"), Job: q.Get("job"), Task: q.Get("task"), Name: q.Get("name"), File: q.Get("file"), Until: q.Get("until"),
	}.Filter()
	if err != nil {
		return chartsPage{}, api.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	if filter.Until.IsZero() {
		filter.Until = time.Now()
	}
	query := db.ChartQuery{
		Filter: filter, Window: window, BySubcluster: q.Get("by") == "subcluster", Sum: q.Get("combine") == "sum",
		Metric: q.Get("metric"), Line: q.Get("line"),
	}
	if label, ok := strings.CutPrefix(q.Get("by"), "label:"); ok {
		query.Label = label
	}
	charts, missing, err := s.stats.As(r.Header.Get("Authorization")).Charts(r.Context(), query)
	return chartsPage{charts, missing}, err
}
