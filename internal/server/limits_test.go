package server

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

func TestEachTokenHasARateOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimits()
		ask := func(name string) error {
			leave, err := l.enter(auth.Identity{Kind: auth.Viewer, Name: name}, false)
			if err == nil {
				leave()
			}
			return err
		}
		for range allowances[auth.Viewer].burst {
			must(t, ask("greedy"))
		}
		if err := ask("greedy"); api.StatusOf(err) != http.StatusTooManyRequests {
			t.Errorf("past the burst: %v", err)
		}
		must(t, ask("other"))
		time.Sleep(time.Second)
		must(t, ask("greedy"))
		time.Sleep(time.Hour)
		if must(t, ask("other")); len(l.usage) != 1 {
			t.Errorf("%d tokens are remembered", len(l.usage))
		}
	})
}

func TestAFleetCanEnrolAndConnectAtOneInstantWhileOthersFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimits()
		for i := range failuresBurst + 1 {
			if status := api.StatusOf(l.failure("no")); (status == http.StatusTooManyRequests) != (i == failuresBurst) {
				t.Fatalf("failure %d: %d", i, status)
			}
		}
		for i := range 10_000 {
			node := auth.Identity{Kind: auth.Node, Name: fmt.Sprint(i)}
			for _, id := range []auth.Identity{{Kind: auth.Joiner, Name: "join"}, node, node, node} {
				_, err := l.enter(id, false)
				must(t, err)
			}
		}
	})
}

func TestStreamsAreLimitedAndLeaveTheTokenUsable(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	for range maxStreams {
		if a := s.send(s.admin, "GET /v1/events", ""); a.status != http.StatusOK {
			t.Fatal(a.status)
		}
	}
	a := s.send(s.admin, "GET /v1/stats/stream", "")
	if a.isProblem(http.StatusTooManyRequests, "128 streams"); a.header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	metrics := s.send(s.admin, "GET /metrics", "").text()
	if want := `attrctl_http_requests_total{code="429",route="GET /v1/stats/stream"} 1`; !strings.Contains(metrics, want) {
		t.Errorf("%s is missing from:\n%s", want, metrics)
	}
}

// A pipeListener accepts one end of a pipe, on which deadlines follow synctest's clock.
type pipeListener struct {
	conns chan net.Conn
	close func()
}

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { l.close(); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if c, ok := <-l.conns; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func TestABodyThatNeverComesIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	for _, c := range []struct {
		path, token string
		status      int
		after       time.Duration
	}{
		{"/v1/operations", "wrong", http.StatusUnauthorized, 0},
		{"/v1/operations", s.admin, http.StatusRequestTimeout, bodyTimeout},
		{"/v1/node/report", nodeToken, http.StatusRequestTimeout, bodyTimeout},
		{"/nowhere", "", http.StatusNotFound, bodyTimeout},
	} {
		s.send(c.token, "GET /v1/whoami", "") // what the server keeps for a token must be made outside the bubble
		handler := s.handler()
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			defer client.Close()
			conns := make(chan net.Conn, 1)
			conns <- server
			web := &http.Server{Handler: handler}
			defer web.Close()
			go func() { _ = web.Serve(pipeListener{conns, sync.OnceFunc(func() { close(conns) })}) }()
			began := time.Now()
			fmt.Fprintf(client, "POST %s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 100\r\n\r\n{", c.path, c.token)
			resp, err := http.ReadResponse(bufio.NewReader(client), nil)
			must(t, err)
			defer resp.Body.Close()
			if resp.StatusCode != c.status || time.Since(began) != c.after {
				t.Errorf("%s: %d after %s, want %d after %s", c.path, resp.StatusCode, time.Since(began), c.status, c.after)
			}
		})
	}
}

func TestLongListsOfNodesAreRefused(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	body := `{"nodes": [` + strings.Repeat(`"n",`, 20_000) + `"n"]}`
	for _, route := range []string{"POST /v1/operations", "POST /v1/moves", "POST /v1/operations/x/skip", "PUT /v1/subclusters/x"} {
		s.send(s.admin, route, body).isProblem(http.StatusUnprocessableEntity, "20000")
	}
}
