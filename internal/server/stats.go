package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/httpapi"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

// StatsConfig says how long stats are kept, and where else they go. Zero means the default.
type StatsConfig struct {
	MaxAge time.Duration
	MaxMB  int64
	// RemoteWrite is a URL, or @ and a file that holds one with a password in it.
	RemoteWrite string
}

func (s *Server) openStats() (err error) {
	c := s.config.Stats
	if c.MaxMB < 0 || c.MaxMB > 1<<30 {
		return fmt.Errorf("--stats-max-mb is %d; want 1 to %d", c.MaxMB, 1<<30)
	}
	if file, ok := strings.CutPrefix(c.RemoteWrite, "@"); ok {
		if c.RemoteWrite, err = textfile.Read(file); err != nil {
			return fmt.Errorf("--stats-remote-write: %w", err)
		}
	} else if u, err := url.Parse(c.RemoteWrite); err == nil && u.User != nil {
		return errors.New("--stats-remote-write holds a password, which the process list shows; put the URL in a file, and give @FILE")
	}
	history, err := db.Open(filepath.Join(s.config.DataDir, "stats"), db.Options{
		MaxAge: c.MaxAge, MaxBytes: c.MaxMB << 20, RemoteWrite: strings.TrimSpace(c.RemoteWrite), Log: s.log,
	})
	if err == nil {
		s.stats = &statsService{history}
	}
	return err
}

// A statsService is this server's part in stats, whether or not it leads.
type statsService struct{ *db.DB }

func (s *statsService) collector() prometheus.Collector { return httpapi.Collector{DB: s.DB} }

func (s *Server) statsRoutes(routes huma.API, mux *http.ServeMux) {
	httpapi.Routes{
		DB:         s.stats.DB,
		Node:       func(ctx context.Context) string { return caller(ctx).Name },
		Subcluster: s.plane.Query.SubclusterOf,
		ForNodes:   allow(auth.Node),
	}.Register(routes)
	mux.Handle("GET /v1/dashboard/jobs", s.guard(dashboardRead(s.jobsPage), readers...))
	mux.Handle("GET /v1/dashboard/charts", s.guard(dashboardRead(s.charts), readers...))
}
