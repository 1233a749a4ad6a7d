package park

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A site parks every request that can be, and answers the rest with "plain".
type site struct {
	*httptest.Server
	spots chan *Spot
}

func newSite(t *testing.T) *site {
	s := &site{spots: make(chan *Spot, 1)}
	var lot *Lot
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if spot := lot.Park(w, r); spot != nil {
			s.spots <- spot
			return
		}
		fmt.Fprint(w, "plain")
	}))
	lot = New(s.Listener)
	s.Listener = lot
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// ask returns a channel for the reply's body, or for the error.
func (s *site) ask(ctx context.Context) <-chan string {
	reply := make(chan string, 1)
	go func() {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.URL, nil) // well formed
		resp, err := s.Client().Do(req)
		if err != nil {
			reply <- err.Error()
			return
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body) // a short body fails the test
		reply <- string(body)
	}()
	return reply
}

func never() bool { return false }

func (s *site) dial(t *testing.T) net.Conn {
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// It has a connection of its own, since net/http's client may drop one on a busy machine.
func TestAnsweredConnectionServesTheNextRequest(t *testing.T) {
	s := newSite(t)
	conn := s.dial(t)
	replies := bufio.NewReader(conn)
	reply := func() string {
		resp, err := http.ReadResponse(replies, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body) // a short body fails the test
		return string(body)
	}
	for i := range 3 {
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: h\r\n\r\n")
		spot := <-s.spots
		var ready atomic.Bool
		woken := make(chan struct{})
		go func() {
			defer close(woken)
			spot.Wake()
			ready.Store(true)
			spot.Wake()
		}()
		if !spot.Wait(time.Now().Add(time.Hour), ready.Load) {
			t.Fatal("the client is taken to have gone")
		}
		<-woken
		spot.Answer(fmt.Append(nil, i))
		spot.Leave()
		if got := reply(); got != fmt.Sprint(i) {
			t.Fatalf("request %d got %q", i, got)
		}
	}
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 0\r\n\r\n")
	if got := reply(); got != "plain" {
		t.Errorf("a POST got %q", got)
	}
}

func TestWaitEndsAtItsDeadline(t *testing.T) {
	s := newSite(t)
	reply := s.ask(t.Context())
	spot := <-s.spots
	if !spot.Wait(time.Now().Add(time.Millisecond), never) {
		t.Fatal("the client is taken to have gone")
	}
	defer spot.Drop()
	if spot.Answer([]byte("{}")); <-reply != "{}" {
		t.Error("the answer did not arrive")
	}
}

func TestWaitEndsWhenTheClientHangsUp(t *testing.T) {
	s := newSite(t)
	ctx, hangUp := context.WithCancel(t.Context())
	s.ask(ctx)
	spot := <-s.spots
	defer spot.Drop()
	if hangUp(); spot.Wait(time.Now().Add(time.Hour), never) {
		t.Error("the client is taken to be there")
	}
}

func TestOnlyTheSameRequestStaysParked(t *testing.T) {
	const poll = "GET /work?after=1 HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer a\r\n\r\n"
	s := newSite(t)
	for next, same := range map[string]bool{
		poll:                                 true,
		strings.Replace(poll, "=1", "=2", 1): false,
		strings.Replace(poll, "Bearer a", "Bearer b", 1):                                    false,
		strings.Replace(poll, "Bearer a", "Bearer a\r\nLong: "+strings.Repeat("x", 600), 1): false,
	} {
		conn := s.dial(t)
		fmt.Fprint(conn, poll)
		spot := <-s.spots
		spot.Answer([]byte("{}"))
		fmt.Fprint(conn, next)
		if got := spot.Repeated(); got != same {
			t.Errorf("%.60q is taken for a repeat: %v", next, got)
		} else if !same {
			spot.Leave()
			if spot = <-s.spots; !strings.Contains(next, spot.uri+" ") || !strings.Contains(next, spot.authorization+"\r") {
				t.Errorf("the server read %.60q as %s with %s", next, spot.uri, spot.authorization)
			}
		}
		spot.Drop()
	}
}

// dismissed returns a connection whose one request has been turned away.
func (s *site) dismissed(t *testing.T, idle time.Duration) (net.Conn, *bufio.Reader) {
	conn := s.dial(t)
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: h\r\n\r\n")
	(<-s.spots).Dismiss(http.StatusServiceUnavailable, http.Header{"Retry-After": {"1"}}, []byte("later"), idle)
	replies := bufio.NewReader(conn)
	resp, err := http.ReadResponse(replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusServiceUnavailable || resp.Header.Get("Retry-After") != "1" || resp.Close || string(body) != "later" {
		t.Fatalf("got %+v with %q", resp, body)
	}
	return conn, replies
}

func TestDismissedClientIsServedWhenItAsksAgain(t *testing.T) {
	s := newSite(t)
	conn, _ := s.dismissed(t, time.Hour)
	fmt.Fprint(conn, "GET /again HTTP/1.1\r\nHost: h\r\n\r\n")
	spot := <-s.spots
	if spot.Drop(); spot.uri != "/again" {
		t.Errorf("the server read %q", spot.uri)
	}
}

func TestDismissedConnectionEndsWhenIdleOrWithTheServer(t *testing.T) {
	s := newSite(t)
	_, idle := s.dismissed(t, time.Millisecond)
	if _, err := idle.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("once idle: %v", err)
	}
	_, kept := s.dismissed(t, time.Hour)
	s.Close()
	if _, err := kept.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("once the server has closed: %v", err)
	}
}
