package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/stats/replicas"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

const (
	// forwardedHeader keeps a request to one hop, while replicas disagree about who leads.
	forwardedHeader = "Attrctl-Forwarded-By"
	// leaderWait is how long a request is held for a leader that is about to serve.
	leaderWait = 3 * time.Second
	// healthWait is less than a client gives a probe, so that it can tell a silent leader from a silent follower.
	healthWait = 1500 * time.Millisecond
)

func (r *replica) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	// net/http would wait for ever on the body of a request that is forwarded or turned away.
	limitBodyTime(w, req)
	m := r.mode.Load()
	if m.handler == nil && req.URL.Path != "/healthz" {
		m = r.awaitLeader(req.Context())
	}
	switch {
	case m.handler == nil || m.term != nil && m.term.Err() != nil:
		unavailable(w, "this replica knows of no leader; try again shortly, and if it lasts, see the replica's log and check ZooKeeper")
	case m.term == nil && req.Header.Get(forwardedHeader) != "":
		unavailable(w, "the lead is changing; try again shortly")
	default:
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(m.ctx, cancel)()
		m.handler.ServeHTTP(w, req.WithContext(ctx))
	}
}

func (r *replica) awaitLeader(ctx context.Context) *mode {
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	for {
		m := r.mode.Load()
		if m.handler != nil {
			return m
		}
		select {
		case <-m.ctx.Done():
		case <-ctx.Done():
			return m
		}
	}
}

func unavailable(w http.ResponseWriter, why string) {
	w.Header().Set("Retry-After", "1")
	writeProblem(w, api.Errorf(http.StatusServiceUnavailable, "%s", why))
}

func peerTransport(caFile string) (*http.Transport, error) {
	trust, err := tlsconf.Client{CAFile: caFile}.Config()
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     trust,
		TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression:  true,
		IdleConnTimeout:     time.Minute,
		// Each node's poll has a connection, which is idle only until its next.
		MaxIdleConnsPerHost: 1024,
	}, err
}

// forwarder passes requests on with their tokens. The leader trusts a follower only
// with where its client is, which the follower signs with the leader's term.
func (r *replica) forwarder(leader *url.URL, term string) http.Handler {
	signer := addressReader{key: term}
	proxy := &httputil.ReverseProxy{
		Transport: r.transport,
		ErrorLog:  slog.NewLogLogger(r.log.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(leader)
			p.SetXForwarded()
			p.Out.Host = p.In.Host
			p.Out.Header.Set(forwardedHeader, r.self)
			p.Out.Header.Set(clientHeader, signer.sign(r.addresses.clientOf(p.In), p.In))
		},
		ErrorHandler: func(w http.ResponseWriter, req *http.Request, err error) {
			why := fmt.Sprintf("the leader at %s gave no answer: %v", leader, err)
			if req.Method != http.MethodGet {
				why += "; it may have carried the request out"
			}
			unavailable(w, why)
		},
	}
	var checks singleflight.Group
	ownStats := r.ownStats(leader)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set(api.LeaderHeader, leader.String())
		switch {
		case req.URL.Path == "/healthz":
			// A whole fleet asks this of a follower when its leader falls silent.
			_, err, _ := checks.Do("", func() (any, error) {
				ctx, cancel := context.WithTimeout(context.Background(), healthWait)
				defer cancel()
				return nil, r.ask(ctx, leader, "/healthz", nil)
			})
			if err != nil {
				unavailable(w, fmt.Sprintf("the leader at %s does not serve: %v", leader, err))
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(health{OK: true}) // the client has gone
		case req.URL.Path == "/metrics" && r.ask(req.Context(), leader, "/v1/whoami", req.Header["Authorization"]) == nil:
			// The leader's figures under each replica's name would be counted twice.
			r.metrics.ServeHTTP(w, req)
		case strings.HasPrefix(req.URL.Path, replicas.Path):
			ownStats.ServeHTTP(w, req)
		default:
			proxy.ServeHTTP(w, req)
		}
	})
}

// ask fails unless the leader answers a GET with 200.
func (r *replica) ask(ctx context.Context, leader *url.URL, path string, authorization []string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, leader.String()+path, nil)
	if err != nil {
		return err
	}
	req.Header = http.Header{"Authorization": authorization, forwardedHeader: {r.self}}
	resp, err := r.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, 1<<10)) // which lets the connection be used again
	return err
}

// A turn is what api.TurnHeader holds.
type turn struct {
	client string
	number int
}

// inOrder refuses what a node sent by way of a replica that it has since left.
// A replica that wakes from a pause forwards all that waited in its sockets, and
// an old status or verb would land on top of a newer one.
func (s *Server) inOrder(next http.Handler) http.Handler {
	var mu sync.Mutex
	latest := map[string]turn{} // by node
	overtaken := func(r *http.Request) bool {
		var t turn
		if _, err := fmt.Sscanf(r.Header.Get(api.TurnHeader), "%32s %d", &t.client, &t.number); err != nil {
			return false
		}
		id, _, ok := s.plane.Identify(bearerToken(r))
		if !ok || id.Kind != auth.Node {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		if last := latest[id.Name]; last.client == t.client && last.number > t.number {
			return true
		}
		latest[id.Name] = t
		return false
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/v1/node/") && overtaken(r) {
			unavailable(w, "the node has since been heard by way of another replica")
			return
		}
		next.ServeHTTP(w, r)
	})
}
