package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/httpapi"
	"github.com/attrctl/attrctl/internal/stats/remotewrite"
	"github.com/attrctl/attrctl/internal/stats/replicas"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

// StatsConfig says how long stats are kept, and where else they go. Zero means the default.
type StatsConfig struct {
	MaxAge time.Duration
	MaxMB  int64
	// RemoteWrite is a URL, or @ and a file that holds one with a password in it.
	RemoteWrite string
}

// receiver returns the URL for remote write, which is empty for none.
func (c StatsConfig) receiver() (address string, err error) {
	address = c.RemoteWrite
	if file, ok := strings.CutPrefix(address, "@"); ok {
		if address, err = textfile.Read(file); err != nil {
			return "", fmt.Errorf("--stats-remote-write: %w", err)
		}
	} else if u, err := url.Parse(address); err == nil && u.User != nil {
		return "", errors.New("--stats-remote-write holds a password, which the process list shows; put the URL in a file, and give @FILE")
	}
	if address = strings.TrimSpace(address); address == "" {
		return "", nil
	}
	return address, remotewrite.CheckURL(address)
}

// A statsService is this server's part in stats, whether or not it leads.
type statsService struct {
	replicas.Histories
	writer *remotewrite.Writer // nil with no remote write
}

func (s *Server) openStats() error {
	c := s.config.Stats
	if c.MaxMB < 0 || c.MaxMB > 1<<30 {
		return fmt.Errorf("--stats-max-mb is %d; want 1 to %d", c.MaxMB, 1<<30)
	}
	receiver, err := c.receiver()
	if err != nil {
		return err
	}
	// A Prometheus that both scraped the series and was sent them would have each twice.
	own, err := db.Open(filepath.Join(s.config.DataDir, "stats"), db.Options{MaxAge: c.MaxAge, MaxBytes: c.MaxMB << 20, NoLatest: receiver != "", Log: s.log})
	if err != nil {
		return err
	}
	if s.stats = (&statsService{Histories: replicas.Histories{Own: own}}); receiver != "" {
		s.stats.writer = remotewrite.New(own, receiver, s.log)
	}
	return nil
}

// Run keeps up the history and feeds remote write until ctx ends.
func (s *statsService) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if s.writer != nil {
		wg.Go(func() { s.writer.Run(ctx) })
	}
	s.Own.Run(ctx)
}

// Close releases the history.
func (s *statsService) Close() error { return s.Own.Close() }

func (s *statsService) collector() prometheus.Collector {
	c := httpapi.Collector{DB: s.Own}
	if s.writer != nil {
		c.SamplesWritten = s.writer.Written
	}
	return c
}

func (s *Server) statsRoutes(routes huma.API, mux *http.ServeMux) {
	httpapi.Routes{
		Histories: s.stats.Histories,
		ForNodes:  allow(auth.Node),
		LiveTasks: s.liveTasks,
		Sender: func(ctx context.Context) db.Sender {
			node := caller(ctx).Name
			return db.Sender{Node: node, Key: cmp.Or(s.config.SubclusterKey, fleet.DefaultSubclusterKey), Subcluster: s.plane.Query.SubclusterOf(node)}
		},
	}.Register(routes)
	mux.Handle("GET /v1/dashboard/jobs", s.guard(dashboardRead(s.jobsPage), readers...))
	mux.Handle("GET /v1/dashboard/charts", s.guard(dashboardRead(s.charts), readers...))
	mux.Handle("GET /v1/dashboard/runs", s.guard(dashboardRead(s.runsPage), readers...))
	mux.Handle("GET /v1/dashboard/records", s.guard(dashboardRead(s.recordsPage), readers...))
}
