package api

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// A transport keeps one connection to each server for long: a node's poll lives on
// it, and so do its probes, so that handshakes are over before an election is.
// Requests beside that one get connections that soon close, since an idle
// connection costs the server more than a parked poll.
type transport struct {
	kept, spare *http.Transport
	busy        atomic.Bool
}

func newTransport(trust *tls.Config) *transport {
	trust.ClientSessionCache = tls.NewLRUClientSessionCache(4) // spares the server a signature for each new connection
	pool := func(size int, idle time.Duration) *http.Transport {
		return &http.Transport{
			DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
			TLSClientConfig:       trust,
			TLSHandshakeTimeout:   10 * time.Second,
			ResponseHeaderTimeout: headerTimeout,
			IdleConnTimeout:       idle,
			MaxIdleConnsPerHost:   size,
		}
	}
	return &transport{kept: pool(1, 30*time.Second), spare: pool(4, 4*time.Second)}
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/healthz" {
		return t.kept.RoundTrip(r)
	}
	if t.busy.Swap(true) {
		return t.spare.RoundTrip(r)
	}
	defer t.busy.Store(false)
	return t.kept.RoundTrip(r)
}
