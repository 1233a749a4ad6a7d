package e2e

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// A trappedHost is a host whose change can be held at any step from outside: its
// nodeagent reaches attrctl through a proxy, and its service through a wrapper.
type trappedHost struct {
	*host
	marks string // the directory through which the wrapper is steered
	call  atomic.Pointer[callTrap]
}

// A trap holds a change once.
type trap struct {
	sprung  func() bool
	release func()
}

type callTrap struct {
	matches func(path, body string) bool
	// reply lets the call take effect, and holds its reply.
	reply    bool
	sprung   atomic.Bool
	released chan struct{}
}

// serviceWrapper waits on either side of a command while a mark says so. If
// nodeagent has died meanwhile it goes no further, as under a service manager.
const serviceWrapper = `
hold() {
	if [ -e "$1.armed" ]; then
		: > "$1.sprung"
		while [ -e "$1.armed" ]; do sleep 0.02; done
		kill -0 $PPID || exit
	fi
}
hold "$0-before"; "$@" || exit; hold "$0-after"`

// addTrappedHost leaves nodeagent to be started.
func (s *site) addTrappedHost(o minicluster.AgentOptions, edits ...func(*nodeagent.Config)) *trappedHost {
	s.t.Helper()
	h := &trappedHost{marks: s.t.TempDir()}
	if mesosBin != "" {
		// With many clusters on one machine, an executor can stall for longer than
		// the default two seconds, and Mesos would kill it.
		o.Flags = map[string]string{"executor_reregistration_timeout": "6secs"}
	}
	proxy := httptest.NewServer(h.proxyTo(s))
	s.t.Cleanup(proxy.Close)
	h.host = s.addIdleHost(o, append(edits, func(c *nodeagent.Config) {
		c.Server = []string{proxy.URL}
		c.Agent.StartTimeout = patience
		wrap := func(verb string, argv []string) []string {
			return slices.Concat([]string{"/bin/sh", "-c", serviceWrapper, filepath.Join(h.marks, verb)}, argv)
		}
		c.Agent.Service.Start, c.Agent.Service.Stop = wrap("start", c.Agent.Service.Start), wrap("stop", c.Agent.Service.Stop)
	})...)
	return h
}

func (h *trappedHost) proxyTo(s *site) http.HandlerFunc {
	target, err := url.Parse(s.url)
	check(s.t, err)
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // attrctl refuses one that is cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		t := h.call.Load()
		if t == nil || !t.matches(r.URL.Path, string(body)) || !h.call.CompareAndSwap(t, nil) {
			proxy.ServeHTTP(w, r)
			return
		}
		if t.reply {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		t.sprung.Store(true)
		select {
		case <-r.Context().Done():
		case <-t.released:
			if t.reply {
				panic(http.ErrAbortHandler)
			}
			proxy.ServeHTTP(w, r)
		}
	}
}

// trapCall holds the next call that matches. With reply the call takes effect,
// and its reply is first held and then lost.
func (h *trappedHost) trapCall(reply bool, matches func(path, body string) bool) trap {
	t := &callTrap{matches: matches, reply: reply, released: make(chan struct{})}
	h.call.Store(t)
	return trap{t.sprung.Load, sync.OnceFunc(func() { close(t.released) })}
}

func (h *trappedHost) trapVerb(verb string, reply bool) trap {
	return h.trapCall(reply, func(path, _ string) bool { return strings.HasSuffix(path, "/master/"+verb) })
}

// trapService holds the wrapper at stop-before, stop-after, start-before or start-after.
func (h *trappedHost) trapService(point string) trap {
	mark := filepath.Join(h.marks, point)
	check(h.site.t, os.WriteFile(mark+".armed", nil, 0o644))
	return trap{
		sprung: func() bool {
			_, err := os.Stat(mark + ".sprung")
			return err == nil
		},
		release: func() { check(h.site.t, os.RemoveAll(mark+".armed")) },
	}
}

// awaitRegistered waits until the agent runs and the master has heard from it,
// whoever has to start it.
func (h *host) awaitRegistered() {
	h.site.t.Helper()
	eventually(h.site.t, "the agent runs and is registered", func() bool {
		ctx, cancel := context.WithTimeout(h.site.ctx, time.Second)
		defer cancel()
		return h.WaitReady(ctx) == nil
	})
}
