package server

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

const nodeToken = "the secret of node1"

// A testServer runs on loopback, with node1 enrolled but offline. Its master has no agents.
type testServer struct {
	*Server
	t           *testing.T
	http        *http.Client
	admin, join string
	stop        func()
}

func testConfig(t *testing.T, c Config) Config {
	master := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(master.Close)
	c.Master, c.Listen, c.DataDir = master.URL, cmp.Or(c.Listen, "127.0.0.1:0"), cmp.Or(c.DataDir, t.TempDir())
	return c
}

func startServer(t *testing.T, c Config) *testServer {
	t.Helper()
	server, err := Open(testConfig(t, c), slog.New(slog.DiscardHandler))
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- server.Run(ctx) }()
	s := &testServer{Server: server, t: t, http: &http.Client{Transport: &http.Transport{}}}
	s.stop = sync.OnceFunc(func() {
		s.http.CloseIdleConnections()
		cancel()
		must(t, <-done)
	})
	t.Cleanup(s.stop)
	token := func(kind auth.Kind) string {
		text, err := os.ReadFile(TokenFile(server.config.DataDir, kind))
		must(t, err)
		return strings.TrimSpace(string(text))
	}
	s.admin, s.join = token(auth.Admin), token(auth.Joiner)
	enrol(t, server, "node1", nodeToken)
	return s
}

// enrol has an operator approve a host, unless it is enrolled already.
func enrol(t *testing.T, s *Server, name, secret string) {
	t.Helper()
	if s.plane.Nodes.Join(t.Context(), api.Join{Name: name, SecretHash: api.HashToken(secret)}) != nil {
		_, err := s.plane.Nodes.Approve(auth.Identity{Kind: auth.Admin}, name, api.Approve{})
		must(t, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An answer's body is read on demand, since some never end.
type answer struct {
	t      *testing.T
	what   string
	status int
	header http.Header
	body   io.ReadCloser
}

// send takes a route as "GET /path", and headers as names and values in turn.
func (s *testServer) send(token, route, body string, headers ...string) answer {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	must(s.t, err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := s.http.Do(req)
	must(s.t, err)
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	return answer{s.t, route, resp.StatusCode, resp.Header, resp.Body}
}

func bodyOf[T any](a answer, status int) (v T) {
	a.t.Helper()
	text, err := io.ReadAll(a.body)
	if err != nil || a.status != status || json.Unmarshal(text, &v) != nil {
		a.t.Fatalf("%s: %d %.500s, %v; want %d", a.what, a.status, text, err, status)
	}
	return v
}

// isProblem fails unless the answer is an RFC 9457 problem that says text.
func (a answer) isProblem(status int, text string) {
	a.t.Helper()
	p := bodyOf[api.Problem](a, status)
	if kind := a.header.Get("Content-Type"); kind != "application/problem+json" || p.Status != status || p.Title == "" || !strings.Contains(p.Error(), text) {
		a.t.Errorf("%s: %s %+v; want a problem with %q", a.what, kind, p, text)
	}
}
