package park

import (
	"context"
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
func (s *site) ask(ctx context.Context, method string) <-chan string {
	reply := make(chan string, 1)
	go func() {
		req, _ := http.NewRequestWithContext(ctx, method, s.URL, nil) // well formed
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

func TestAnsweredConnectionServesTheNextRequest(t *testing.T) {
	s := newSite(t)
	var first net.Addr
	for i := range 3 {
		reply := s.ask(t.Context(), http.MethodGet)
		spot := <-s.spots
		if i == 0 {
			first = spot.conn.RemoteAddr()
		} else if got := spot.conn.RemoteAddr(); got.String() != first.String() {
			t.Errorf("request %d came from %s, and the first from %s", i, got, first)
		}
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
		if got := <-reply; got != fmt.Sprint(i) {
			t.Fatalf("request %d got %q", i, got)
		}
	}
	if got := <-s.ask(t.Context(), http.MethodPost); got != "plain" {
		t.Errorf("a POST got %q", got)
	}
}

func TestWaitEndsAtItsDeadline(t *testing.T) {
	s := newSite(t)
	reply := s.ask(t.Context(), http.MethodGet)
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
	s.ask(ctx, http.MethodGet)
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
		conn, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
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
		conn.Close()
	}
}
