package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/stats/db"
)

const maxChartWindow = 24 * time.Hour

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
