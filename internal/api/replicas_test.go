package api

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// A fakeService is replicas a, b and c. Each is "leads", "paused", "dead",
// "leaderless", the address of the one that it follows, or the status that a
// proxy gives in its place.
type fakeService struct {
	mu     sync.Mutex
	states map[string]string
	// got has each request but for probes, as in "a POST".
	got []string
	// probes has the server and the time since began, as in "a 2s".
	probes []string
	began  time.Time
	turn   string
}

func (s *fakeService) set(a, b, c string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.states = map[string]string{"a": a, "b": b, "c": c}
}

func (s *fakeService) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	state := s.states[req.URL.Host]
	if req.URL.Path == "/healthz" {
		s.probes = append(s.probes, req.URL.Host+" "+time.Since(s.began).String())
	} else if state != "dead" {
		s.got = append(s.got, req.URL.Host+" "+req.Method)
		s.turn = req.Header.Get(TurnHeader)
	}
	s.mu.Unlock()
	w, hold := httptest.NewRecorder(), time.After(holdOf(req.URL.RequestURI()))
	switch {
	case state == "dead":
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	case state == "paused":
		hold = nil
	case state == "leaderless":
		w.WriteHeader(http.StatusServiceUnavailable)
	case state == "502":
		w.WriteHeader(http.StatusBadGateway)
	case state == "504":
		w.WriteHeader(http.StatusGatewayTimeout)
	case req.URL.Path == "/masterless":
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, `{"detail": "Mesos master: no master leads"}`)
		return w.Result(), nil
	case req.URL.Path == "/slow":
		hold = time.After(30 * time.Second)
	case state != "leads":
		w.Header().Set(LeaderHeader, state)
	}
	select {
	case <-hold:
		_, _ = io.WriteString(w, "{}")
		return w.Result(), nil
	case <-req.Context().Done():
		return nil, context.Cause(req.Context())
	}
}

func withReplicas(t *testing.T, test func(*testing.T, *fakeService, *Client)) {
	synctest.Test(t, func(t *testing.T) {
		c, err := NewClient([]string{"http://a", "http://b", "http://c"}, "token", tlsconf.Client{})
		if err != nil {
			t.Fatal(err)
		}
		s := &fakeService{}
		c.http.Transport = s
		s.set("leads", "http://a", "http://a")
		if _, err := c.Work(t.Context(), ""); err != nil {
			t.Fatal(err)
		}
		s.got, s.probes, s.began = nil, nil, time.Now()
		test(t, s, c)
	})
}

func (s *fakeService) saw(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(s.got, want) {
		t.Errorf("the replicas got %q; want %q", s.got, want)
	}
}

func TestAnIdleNodeSendsNoProbes(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		for range 10 {
			if _, err := c.Work(t.Context(), "r1"); err != nil || len(s.probes) > 0 {
				t.Fatalf("%v, with the probes %q", err, s.probes)
			}
		}
	})
}

func TestAPollLeavesAPausedLeaderForTheNextOne(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		s.set("paused", "http://c", "leads")
		began := time.Now()
		if _, err := c.Work(t.Context(), "r1"); err == nil {
			t.Error("the node was not told to start afresh")
		}
		if _, err := c.Work(t.Context(), ""); err != nil || time.Since(began) >= 30*time.Second {
			t.Errorf("%v after %s", err, time.Since(began))
		}
		s.saw(t, "a GET", "c GET")
	})
}

func TestALateReportFreesThePollToo(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		s.set("paused", "leads", "dead")
		began := time.Now()
		go func() { _ = c.Report(t.Context(), Report{}) }()
		if _, err := c.Work(t.Context(), "r1"); err == nil || time.Since(began) > slow+probeTimeout {
			t.Errorf("%v after %s", err, time.Since(began))
		}
	})
}

func TestALeaderThatStepsDownIsLeftForTheNextOne(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		s.set("leaderless", "leaderless", "leaderless")
		_, _ = c.Work(t.Context(), "")
		s.set("http://c", "http://c", "leads")
		_, _ = c.Work(t.Context(), "")
		s.saw(t, "a GET", "c GET")
	})
}

func TestADeadLeaderIsLeftThoughAProxyAnswersForIt(t *testing.T) {
	for _, status := range []string{"502", "504"} {
		withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
			s.set(status, "leaderless", "leaderless")
			time.AfterFunc(12*time.Second, func() { s.set(status, "http://c", "leads") })
			if _, err := c.Work(t.Context(), ""); err == nil {
				t.Error("the node was not told to start afresh")
			}
			if _, err := c.Work(t.Context(), ""); err != nil {
				t.Error(err)
			}
			s.saw(t, "a GET", "c GET")
		})
	}
}

func TestALeaderThatCannotReachTheMasterIsNotDoubted(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		for range 2 {
			if _, err := Get[struct{}](t.Context(), c, "/masterless"); StatusOf(err) != http.StatusBadGateway {
				t.Error(err)
			}
		}
		s.saw(t, "a GET", "a GET")
		s.probed(t, "")
	})
}

func TestAFollowerIsLeftEvenIfNothingFails(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		s.set("http://c", "http://c", "leads")
		_, _ = c.Work(t.Context(), "")
		_, _ = c.Work(t.Context(), "")
		if s.saw(t, "a GET", "c GET"); s.turn != c.id+" 1" {
			t.Errorf("the turn is %q", s.turn)
		}
	})
}

func TestASlowAnswerFromALiveLeaderIsWaitedFor(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		if err := Send(t.Context(), c, http.MethodPost, "/slow", 0); err != nil {
			t.Error(err)
		}
		s.saw(t, "a POST")
	})
}

func TestOnlyWhatIsSafeToRepeatIsSentTwice(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		s.set("paused", "leads", "dead")
		if err := c.Master("g").Drain(t.Context(), "agent"); err == nil {
			t.Error("no error")
		}
		s.set("dead", "paused", "leads")
		if _, err := c.Submit(t.Context(), Request{}, false); err != nil {
			t.Error(err)
		}
		s.set("leads", "dead", "dead")
		if err := c.Master("g").Drain(t.Context(), "agent"); err != nil {
			t.Error(err)
		}
		s.saw(t, "a POST", "b POST", "c POST", "a POST")
	})
}

func TestARequestWaitsOutAnElectionButNotAnOutage(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		s.set("dead", "leaderless", "leaderless")
		// The leader is out of our reach, but not of its follower's.
		time.AfterFunc(12*time.Second, func() { s.set("dead", "http://c", "dead") })
		if _, err := c.Nodes(t.Context(), ""); err != nil {
			t.Error(err)
		}
		s.saw(t, "b GET")

		s.set("dead", "dead", "dead")
		began := time.Now()
		if _, err := c.Nodes(t.Context(), ""); err == nil || strings.Count(err.Error(), "connection refused") != 3 || time.Since(began) > 0 {
			t.Errorf("%v after %s", err, time.Since(began))
		}
	})
}
