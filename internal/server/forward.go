package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/tlsconf"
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
	p := r.post.Load()
	if p.handler == nil && req.URL.Path != "/healthz" {
		p = r.awaitLeader(req.Context())
	}
	switch {
	case p.handler == nil || p.term != nil && p.term.Err() != nil:
		unavailable(w, "this replica knows of no leader; try again shortly, and if it lasts, see the replica's log and check ZooKeeper")
	case p.term == nil && req.Header.Get(forwardedHeader) != "":
		unavailable(w, "the lead is changing; try again shortly")
	default:
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(p.ctx, cancel)()
		p.handler.ServeHTTP(w, req.WithContext(ctx))
	}
}

func (r *replica) awaitLeader(ctx context.Context) *post {
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	for {
		p := r.post.Load()
		if p.handler != nil {
			return p
		}
		select {
		case <-p.ctx.Done():
		case <-ctx.Done():
			return p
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

// forwarder passes requests on with their tokens. The leader trusts a follower with nothing.
func (r *replica) forwarder(leader *url.URL) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport: r.transport,
		ErrorLog:  slog.NewLogLogger(r.log.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(leader)
			p.SetXForwarded()
			p.Out.Host = p.In.Host
			p.Out.Header.Set(forwardedHeader, r.self)
		},
		ErrorHandler: func(w http.ResponseWriter, req *http.Request, err error) {
			why := fmt.Sprintf("the leader at %s gave no answer: %v", leader, err)
			if req.Method != http.MethodGet {
				why += "; it may have carried the request out"
			}
			unavailable(w, why)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set(api.LeaderHeader, leader.String())
		switch {
		case req.URL.Path == "/healthz":
			ctx, cancel := context.WithTimeout(req.Context(), healthWait)
			defer cancel()
			proxy.ServeHTTP(w, req.WithContext(ctx))
		case req.URL.Path == "/metrics" && r.mayRead(req, leader):
			// The leader's figures under each replica's name would be counted twice.
			r.metrics.ServeHTTP(w, req)
		default:
			proxy.ServeHTTP(w, req)
		}
	})
}

// mayRead asks the leader about a request's token.
func (r *replica) mayRead(req *http.Request, leader *url.URL) bool {
	ask, err := http.NewRequestWithContext(req.Context(), req.Method, leader.String()+"/v1/whoami", nil)
	if err != nil {
		return false
	}
	ask.Header = http.Header{"Authorization": req.Header["Authorization"], forwardedHeader: {r.self}}
	resp, err := r.transport.RoundTrip(ask)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
