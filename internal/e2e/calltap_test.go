package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// A callTap stands between attrctl and the master, and counts operator calls.
type callTap struct {
	mu     sync.Mutex
	master *url.URL
	calls  map[master.Call_Type]int
	// The replies to the next lose reservation calls are lost, and the next
	// forbid are refused once allow more have passed.
	lose, allow, forbid int
	// While stalled, no reservation call reaches the master.
	stalled bool
}

func newTappedSite(t *testing.T, o minicluster.Options) (*site, *callTap) {
	t.Helper()
	t.Parallel()
	tap := &callTap{calls: map[master.Call_Type]int{}}
	proxy := httptest.NewServer(tap)
	t.Cleanup(proxy.Close)
	s := newSiteWith(t, siteOptions{Options: o, ServeArgs: []string{"--master", proxy.URL}})
	target, err := url.Parse(s.MasterURL)
	check(t, err)
	tap.set(func() { tap.master = target })
	return s, tap
}

func (tap *callTap) set(edit func()) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	edit()
}

func (tap *callTap) count(call master.Call_Type) (n int) {
	tap.set(func() { n = tap.calls[call] })
	return n
}

func (tap *callTap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var call master.Call
	_ = call.Unmarshal(body) // a GET has no call
	var target *url.URL
	var lost, forbidden bool
	tap.set(func() {
		target = tap.master
		tap.calls[call.Type]++
		switch {
		case call.Type != master.Call_RESERVE_RESOURCES:
		case tap.stalled:
			target = nil
		case tap.lose > 0:
			tap.lose, lost = tap.lose-1, true
		case tap.allow > 0:
			tap.allow--
		case tap.forbid > 0:
			tap.forbid, forbidden = tap.forbid-1, true
		}
	})
	switch {
	case target == nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case forbidden:
		w.WriteHeader(http.StatusForbidden)
	case lost:
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}
}
