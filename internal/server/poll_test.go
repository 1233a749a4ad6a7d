package server

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

// A pipedServer runs on synctest's clock, with node1 enrolled. The test fails if
// any of its goroutines outlasts it.
type pipedServer struct {
	*Server
	t     *testing.T
	conns chan net.Conn
	stop  func()
	// revision is that of node1's work at the start.
	revision string
}

func withPipedServer(t *testing.T, test func(*testing.T, *pipedServer)) {
	synctest.Test(t, func(t *testing.T) {
		server, err := Open(Config{Master: "http://127.0.0.1:0", Listen: "127.0.0.1:0", DataDir: t.TempDir()}, slog.New(slog.DiscardHandler))
		must(t, err)
		s := &pipedServer{Server: server, t: t, conns: make(chan net.Conn)}
		must(t, s.listener.Close())
		s.listener = pipeListener{s.conns, sync.OnceFunc(func() { close(s.conns) })}
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- s.Run(ctx) }()
		s.stop = cancel
		defer func() {
			cancel()
			must(t, <-done)
		}()
		enrol(t, server, "node1", nodeToken)
		first := s.dial()
		first.poll("")
		s.revision = first.work().Revision
		must(t, first.Close())
		test(t, s)
	})
}

// A poller is node1's end of a connection.
type poller struct {
	net.Conn
	t       *testing.T
	answers *bufio.Reader
}

func (s *pipedServer) dial() poller {
	client, server := net.Pipe()
	s.t.Cleanup(func() { _ = client.Close() })
	s.conns <- server
	return poller{client, s.t, bufio.NewReader(client)}
}

func pollRequest(revision string) string {
	return fmt.Sprintf("GET /v1/node/work?after=%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n\r\n", revision, nodeToken)
}

// poll returns once the server has done all that it does at once.
func (p poller) poll(revision string) {
	_, err := io.WriteString(p, pollRequest(revision))
	must(p.t, err)
	synctest.Wait()
}

func (p poller) answer() (status int, body []byte) {
	p.t.Helper()
	resp, err := http.ReadResponse(p.answers, nil)
	must(p.t, err)
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	must(p.t, err)
	return resp.StatusCode, body
}

func (p poller) work() (w api.Work) {
	p.t.Helper()
	if status, body := p.answer(); status != http.StatusOK || json.Unmarshal(body, &w) != nil {
		p.t.Fatalf("%d %s", status, body)
	}
	return w
}

// pollTwice leaves a poll waiting that has begun with the node's period.
func (s *pipedServer) pollTwice() poller {
	p := s.dial()
	p.poll(s.revision)
	p.work()
	p.poll(s.revision)
	return p
}

func TestAnIdleNodeIsAnsweredOnceInEachPeriod(t *testing.T) {
	withPipedServer(t, func(t *testing.T, s *pipedServer) {
		p := s.pollTwice()
		for range 5 {
			began := time.Now()
			if w := p.work(); w.Revision != s.revision || time.Since(began) != api.PollPeriod {
				t.Fatalf("%+v after %s", w, time.Since(began))
			}
			p.poll(s.revision)
		}
	})
}

func TestNewWorkEndsAPollAtOnce(t *testing.T) {
	withPipedServer(t, func(t *testing.T, s *pipedServer) {
		p, began := s.pollTwice(), time.Now()
		must(t, s.plane.Nodes.Report(t.Context(), "node1", api.Report{Status: &change.Status{}}))
		w := p.work()
		if w.NeedStatus || time.Since(began) > 0 {
			t.Errorf("%+v after %s", w, time.Since(began))
		}
		if p.poll(w.Revision); p.work().Revision != w.Revision {
			t.Error("the connection did not serve the next poll")
		}
	})
}

func TestAServerThatStopsEndsItsPolls(t *testing.T) {
	withPipedServer(t, func(t *testing.T, s *pipedServer) {
		p, began := s.pollTwice(), time.Now()
		s.stop()
		if status, body := p.answer(); status != http.StatusServiceUnavailable {
			t.Errorf("%d %s", status, body)
		}
		if _, err := p.answers.ReadByte(); !errors.Is(err, io.EOF) || time.Since(began) > time.Second {
			t.Errorf("%v after %s", err, time.Since(began))
		}
	})
}

func TestRevokingANodesCredentialEndsItsPoll(t *testing.T) {
	withPipedServer(t, func(t *testing.T, s *pipedServer) {
		p, began := s.pollTwice(), time.Now()
		_, err := s.plane.Nodes.Readmit(auth.Identity{Kind: auth.Admin}, "node1", api.Readmit{Revoke: true})
		must(t, err)
		for range 2 {
			if status, body := p.answer(); status != http.StatusUnauthorized || time.Since(began) > 0 {
				t.Errorf("%d %s after %s", status, body, time.Since(began))
			}
			p.poll(s.revision)
		}
	})
}

func TestTheConnectionOfANodeThatFallsSilentIsClosed(t *testing.T) {
	withPipedServer(t, func(t *testing.T, s *pipedServer) {
		p := s.pollTwice()
		p.work()
		must(t, p.SetReadDeadline(time.Now().Add(idleTimeout+time.Second)))
		if _, err := p.answers.ReadByte(); !errors.Is(err, io.EOF) {
			t.Error(err)
		}
	})
}

func TestARequestThatFollowsAPollIsServedWhole(t *testing.T) {
	const health = "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
	for name, early := range map[string]int{"afterwards": 0, "begun with the poll": 7, "sent with the poll": len(health)} {
		t.Run(name, func(t *testing.T) {
			withPipedServer(t, func(t *testing.T, s *pipedServer) {
				p := s.dial()
				_, err := io.WriteString(p, pollRequest(s.revision)+health[:early])
				must(t, err)
				p.work()
				if rest := health[early:]; rest != "" {
					_, err = io.WriteString(p, rest)
					must(t, err)
				}
				if status, body := p.answer(); status != http.StatusOK || !strings.Contains(string(body), `"ok":true`) {
					t.Errorf("%d %s", status, body)
				}
			})
		})
	}
}

func TestANodeThatHangsUpIsOfflineAtOnce(t *testing.T) {
	withPipedServer(t, func(t *testing.T, s *pipedServer) {
		must(t, s.pollTwice().Close())
		synctest.Wait()
		if n, err := s.plane.Query.Node("node1"); err != nil || n.State != api.NodeOffline {
			t.Errorf("it is %s: %v", n.State, err)
		}
	})
}

func TestAPollThatPanicsCostsOnlyItsConnection(t *testing.T) {
	var logged strings.Builder
	holder := newPollHolder(t.Context(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("broken") }), slog.New(slog.NewTextHandler(&logged, nil)))
	client, conn := net.Pipe()
	holder.hold(&heldConn{Conn: conn}, httptest.NewRequestWithContext(t.Context(), http.MethodGet, api.WorkPath, nil), func() {})
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || !strings.Contains(logged.String(), "broken") {
		t.Errorf("read %v, and logged %q", err, &logged)
	}
}

func TestANodesPollsAreLimited(t *testing.T) {
	withPipedServer(t, func(t *testing.T, s *pipedServer) {
		var p poller
		for range 64 {
			p = s.dial()
			p.poll(s.revision)
		}
		extra := s.dial()
		extra.poll(s.revision)
		if status, body := extra.answer(); status != http.StatusTooManyRequests || !strings.Contains(string(body), "node1 has 64 requests open") {
			t.Fatalf("%d %s", status, body)
		}
		must(t, p.Close())
		synctest.Wait()
		extra.poll(s.revision)
		extra.work()
	})
}
