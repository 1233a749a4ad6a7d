// Package server is attrctl's HTTP service: routes, tokens and limits. The rules
// are in package control.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/internal/control"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// DefaultListen is where attrctl listens, and where its CLI looks for it.
const DefaultListen = "127.0.0.1:7070"

// Config is the flags of `attrctl serve`.
type Config struct {
	Master       string
	MasterAccess mesos.Access
	Frameworks   FrameworksConfig
	DataDir      string
	Listen       string
	// TLSCert and TLSKey are required beyond loopback, unless Insecure.
	TLSCert, TLSKey string
	// Insecure also allows a store in ZooKeeper with no credential.
	Insecure bool
	// TrustedProxies are the addresses and ranges whose X-Forwarded-For is believed.
	TrustedProxies  []string
	MaxUnavailable  string
	ReplacementWait time.Duration
	NodeExpiry      time.Duration
	SubclusterKey   string
	Stats           StatsConfig
	Replica         ReplicaConfig
}

// TokenFile returns where the first start writes the token of a kind.
func TokenFile(dataDir string, kind auth.Kind) string {
	return filepath.Join(dataDir, string(kind)+".token")
}

// StoreFile returns where the embedded store is.
func StoreFile(dataDir string) string { return filepath.Join(dataDir, "attrctl.db") }

// A Server is listening from Open until Run returns.
//
// A replica has no store or control plane itself. Each time that it leads, it serves
// from a copy of itself that has them.
type Server struct {
	config    Config
	log       *slog.Logger
	budget    fleet.Budget
	master    *mesos.Master
	adapters  []framework.Adapter
	stats     *statsService
	listener  net.Listener
	addresses addressReader
	replica   *replica // nil with the embedded store
	// availability counts for the whole process, however often the lead changes.
	availability *availabilityMetrics

	store store.Store
	plane *control.Plane
}

// Open binds the address. With the embedded store, it also loads that and writes the first tokens.
func Open(c Config, log *slog.Logger) (_ *Server, err error) {
	s := &Server{config: c, log: log, availability: newAvailabilityMetrics()}
	if s.budget, err = fleet.ParseBudget(cmp.Or(c.MaxUnavailable, fleet.DefaultBudget)); err != nil {
		return nil, err
	}
	if s.addresses.proxies, err = parseProxies(c.TrustedProxies); err != nil {
		return nil, err
	}
	if s.master, err = mesos.NewMaster(c.Master, c.MasterAccess); err != nil {
		return nil, err
	}
	if s.adapters, err = c.Frameworks.adapters(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("make data directory: %w", err)
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if c.Replica == (ReplicaConfig{}) {
		err = s.openEmbedded()
	}
	if err == nil {
		err = s.openStats()
	}
	if err == nil {
		s.listener, err = listen(c, log)
	}
	if err == nil && c.Replica != (ReplicaConfig{}) {
		s.replica, err = newReplica(s)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) openEmbedded() error {
	embedded, err := store.OpenBolt(StoreFile(s.config.DataDir))
	if err != nil {
		return err
	}
	s.availability.leader.Set(1)
	return s.load(embedded, s.master)
}

// load makes the control plane, and the first tokens if the store has none.
func (s *Server) load(from store.Store, master control.Master) (err error) {
	c := s.config
	s.store = meteredStore{from, s.availability}
	s.plane, err = control.New(control.Config{
		Store: s.store, Master: master, Adapters: s.adapters, Log: s.log, Budget: s.budget, Takeover: s.replica != nil,
		ReplacementWait: c.ReplacementWait, NodeExpiry: c.NodeExpiry, SubclusterKey: c.SubclusterKey,
	})
	if err != nil {
		return err
	}
	for _, kind := range []auth.Kind{auth.Admin, auth.Viewer, auth.Joiner} {
		err := s.plane.Ops.EnsureToken(kind, func(token string) error {
			path := TokenFile(c.DataDir, kind)
			s.log.Info("writing the first token", "kind", kind, "file", path)
			// A file that is there already would keep its mode.
			return errors.Join(atomicfile.Remove(path), atomicfile.Write(path, []byte(token+"\n"), 0o600))
		})
		if err != nil {
			return fmt.Errorf("write %s token: %w", kind, err)
		}
	}
	return nil
}

func (s *Server) close() {
	if s.listener != nil {
		_ = s.listener.Close()
	}
	if s.stats != nil {
		_ = s.stats.Close()
	}
	if s.store != nil {
		_ = s.store.Close()
	}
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
	defer s.close()
	g, ctx := errgroup.WithContext(ctx)
	web := &http.Server{
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	if s.replica != nil {
		web.Handler = s.replica
		g.Go(func() error { return s.replica.run(ctx) })
	} else {
		web.Handler = s.handler()
		g.Go(func() error {
			s.plane.Run(ctx)
			return nil
		})
	}
	g.Go(func() error {
		s.stats.Run(ctx)
		return nil
	})
	polls := newPollHolder(ctx, web.Handler, s.log)
	web.Handler = polls
	for _, listener := range []net.Listener{s.listener, polls} {
		g.Go(func() error {
			if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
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

func listen(c Config, log *slog.Logger) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", cmp.Or(c.Listen, DefaultListen))
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if c.TLSCert == "" && c.TLSKey == "" {
		if !addr.IP.IsLoopback() && !c.Insecure {
			return nil, fmt.Errorf("%s is beyond loopback, where tokens would travel in the clear; pass --tls-cert and --tls-key, or --insecure", c.Listen)
		}
		return net.Listen("tcp", addr.String())
	}
	config, err := tlsconf.Server(c.TLSCert, c.TLSKey, log)
	if err != nil {
		return nil, fmt.Errorf("read --tls-cert and --tls-key: %w", err)
	}
	return tls.Listen("tcp", addr.String(), config)
}
