// Package server is attrctl's HTTP service: routes, tokens and limits. The rules
// are in package rollout.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/internal/atomicfile"
	"github.com/attrctl/attrctl/internal/fleet"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/rollout"
	"github.com/attrctl/attrctl/internal/statsdb"
	"github.com/attrctl/attrctl/internal/store"
)

// DefaultListen is where attrctl listens, and where its CLI looks for it.
const DefaultListen = "127.0.0.1:7070"

// Config is the flags of `attrctl serve`.
type Config struct {
	Master       string
	MasterAccess mesos.Access
	DataDir      string
	Listen       string
	// TLSCert and TLSKey are required beyond loopback, unless Insecure.
	TLSCert, TLSKey string
	Insecure        bool
	MaxUnavailable  string
	ReplacementWait time.Duration
	NodeExpiry      time.Duration
	SubclusterKey   string
	Stats           StatsConfig
}

// TokenFile returns where the first start writes the token of a kind.
func TokenFile(dataDir string, kind rollout.Kind) string {
	return filepath.Join(dataDir, string(kind)+".token")
}

// A Server is listening from Open until Run returns.
type Server struct {
	config   Config
	log      *slog.Logger
	store    store.Store
	engine   *rollout.Engine
	stats    *statsdb.DB
	listener net.Listener
}

// Open loads the store, writes the first tokens and binds the address.
func Open(c Config, log *slog.Logger) (_ *Server, err error) {
	budget, err := fleet.ParseBudget(cmp.Or(c.MaxUnavailable, fleet.DefaultBudget))
	if err != nil {
		return nil, err
	}
	master, err := mesos.NewMaster(c.Master, c.MasterAccess)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("make data folder: %w", err)
	}
	s := &Server{config: c, log: log}
	if s.store, err = store.OpenBolt(filepath.Join(c.DataDir, "attrctl.db")); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = s.store.Close()
		}
	}()
	s.engine, err = rollout.New(rollout.Config{Store: s.store, Master: master, Log: log, Budget: budget, ReplacementWait: c.ReplacementWait,
		NodeExpiry: c.NodeExpiry, SubclusterKey: c.SubclusterKey, Allocator: master})
	if err != nil {
		return nil, err
	}
	for _, kind := range []rollout.Kind{rollout.Admin, rollout.Viewer, rollout.Joiner} {
		err := s.engine.EnsureToken(kind, func(token string) error {
			path := TokenFile(c.DataDir, kind)
			log.Info("writing the first token", "kind", kind, "file", path)
			// A file that is there already would keep its mode.
			return errors.Join(atomicfile.Remove(path), atomicfile.Write(path, []byte(token+"\n"), 0o600))
		})
		if err != nil {
			return nil, fmt.Errorf("write %s token: %w", kind, err)
		}
	}
	if err = s.openStats(); err != nil {
		return nil, err
	}
	if s.listener, err = listen(c); err != nil {
		_ = s.stats.Close()
	}
	return s, err
}

// URL returns the address that the server is bound to.
func (s *Server) URL() string {
	if s.config.TLSCert != "" {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Run serves until ctx ends. Changes under way carry on at the next start.
func (s *Server) Run(ctx context.Context) error {
	defer s.store.Close()
	defer s.stats.Close()
	g, ctx := errgroup.WithContext(ctx)
	web := &http.Server{
		Handler:           s.handler(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	g.Go(func() error {
		s.engine.Run(ctx)
		return nil
	})
	g.Go(func() error {
		s.stats.Run(ctx)
		return nil
	})
	g.Go(func() error {
		if err := web.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	g.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = web.Shutdown(grace) // whatever is left is cut off
		return web.Close()
	})
	s.log.Info("serving", "url", s.URL())
	return g.Wait()
}
