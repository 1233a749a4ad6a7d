package api

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachNodeHasItsOwnTurnInEverySpread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const spread = 10 * time.Second
		epoch, moments := time.Now(), map[time.Duration]bool{}
		for _, phase := range []float64{0.1, 0.5, 0.9} {
			r := &replicas{phase: phase}
			r.spread.Store(int64(spread))
			began := time.Now()
			r.awaitTurn(t.Context())
			first := time.Now()
			r.awaitTurn(t.Context())
			if first.Sub(began) > spread || time.Since(first) != spread {
				t.Errorf("at phase %v the turns came after %s and %s", phase, first.Sub(began), time.Since(first))
			}
			moments[first.Sub(epoch)%spread] = true
		}
		if len(moments) != 3 {
			t.Errorf("three nodes have the turns %v", moments)
		}
	})
}

// In a large fleet the leeway is 2s, and our node's turns are at 5s, 13s and so on.
// In the largest that is not large it is 1s, and they are at 2.5s, 6.5s and so on.
const (
	largeFleet  = 8 * time.Second
	middleFleet = 4 * time.Second
)

func (c *Client) joinFleet(spread time.Duration) {
	c.phase = 0.375
	c.spread.Store(int64(spread))
}

// search doubts the current server. It returns the probes that follow, and what was
// found and when, as in "a 0s, b 2s: b 2s". Times count from its own start.
func (s *fakeService) search(t *testing.T, c *Client, overduePoll bool) string {
	s.probes, s.began = nil, time.Now()
	c.current.Load().doubted.Store(true)
	found := "none"
	if to, err := c.seek(t.Context(), overduePoll); err == nil {
		found = strings.TrimPrefix(to.server, "http://")
	}
	return strings.Join(s.probes, ", ") + ": " + found + " " + time.Since(s.began).String()
}

func TestWhomASearchAsksAndHowLongItWaits(t *testing.T) {
	type search struct {
		a, b, c     string
		overduePoll bool
		want        string
	}
	for name, test := range map[string]struct {
		spread   time.Duration
		searches []search
	}{
		"the current server comes first, and then those after it": {0, []search{
			{"leads", "leads", "leads", false, "a 0s: a 0s"},
			{"dead", "leads", "leads", false, "a 0s, b 0s: b 0s"},
			{"leads", "dead", "dead", false, "b 0s, c 0s, a 0s: a 0s"},
		}},
		"a follower is left for its leader, if that is ours and in reach": {0, []search{
			{"http://c", "dead", "leads", false, "a 0s, c 0s: c 0s"},
			{"paused", "dead", "http://a", false, "c 0s, a 0s: c 2s"},
			{"dead", "dead", "http://elsewhere", false, "c 0s: c 0s"},
		}},
		"the current server is asked with no turn or leeway": {largeFleet, []search{
			{"leads", "dead", "dead", false, "a 0s: a 0s"},
			{"http://c", "dead", "paused", false, "a 0s, c 0s: a 2s"},
		}},
		"the others are asked in one turn, and with leeway": {largeFleet, []search{
			{"paused", "paused", "http://b", false, "a 0s, b 5s, c 9s, b 9s: c 13s"},
		}},
		"a dead server does not bring the turn forward": {largeFleet, []search{
			{"dead", "leads", "dead", false, "a 0s, b 5s: b 5s"},
		}},
		"an overdue poll asks only the others, with leeway but no turn": {largeFleet, []search{
			{"leads", "paused", "dead", true, "b 0s, c 4s: none 4s"},
		}},
		"an overdue poll stays with a leader that a follower vouches for": {largeFleet, []search{
			{"leads", "http://a", "dead", true, "b 0s, a 0s: a 0s"},
		}},
		"a large fleet takes one word that none leads, once for each loss": {largeFleet, []search{
			{"leaderless", "leaderless", "leads", false, "a 0s: none 0s"},
			{"leaderless", "leaderless", "leaderless", false, "a 0s, b 5s, c 5s: none 5s"},
			{"leaderless", "leaderless", "leads", true, "b 0s, c 0s: c 0s"},
			{"leaderless", "leads", "paused", true, "a 0s: none 0s"},
		}},
		"a smaller fleet asks all from the first": {middleFleet, []search{
			{"leaderless", "leaderless", "leads", false, "a 0s, b 2.5s, c 2.5s: c 2.5s"},
		}},
		"silence earns more patience, up to a limit and until one serves": {0, []search{
			{"paused", "paused", "dead", false, "a 0s, b 2s, c 4s: none 4s"},
			{"paused", "paused", "dead", false, "a 0s, b 4s, c 8s: none 8s"},
			{"dead", "paused", "dead", true, "b 0s, c 8s: none 8s"},
			{"paused", "dead", "dead", false, "a 0s, b 16s, c 16s: none 16s"},
			{"paused", "leads", "dead", false, "a 0s, b 16s: b 16s"},
			{"dead", "paused", "leads", false, "b 0s, c 2s: c 2s"},
		}},
		"patience adds to leeway": {largeFleet, []search{
			{"dead", "paused", "dead", true, "b 0s, c 4s: none 4s"},
			{"dead", "paused", "dead", true, "b 0s, c 6s: none 6s"},
		}},
		"refusals earn no patience, nor does silence beside an answer": {0, []search{
			{"dead", "dead", "dead", false, "a 0s, b 0s, c 0s: none 0s"},
			{"paused", "dead", "leaderless", false, "a 0s, b 2s, c 2s: none 2s"},
			{"paused", "leads", "dead", false, "a 0s, b 2s: b 2s"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
				c.joinFleet(test.spread)
				for i, search := range test.searches {
					s.set(search.a, search.b, search.c)
					if got := s.search(t, c, search.overduePoll); got != search.want {
						t.Fatalf("search %d went %q; want %q", i, got, search.want)
					}
				}
			})
		})
	}
}

func TestRequestsShareOneSearch(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		s.set("paused", "leads", "dead")
		c.current.Load().doubted.Store(true)
		var requests sync.WaitGroup
		for range 3 {
			requests.Go(func() {
				if _, err := c.Nodes(t.Context(), ""); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := c.Nodes(impatient, ""); !errors.Is(err, context.DeadlineExceeded) || time.Since(s.began) != time.Second {
			t.Errorf("%v after %s", err, time.Since(s.began))
		}
		requests.Wait()
		s.saw(t, "b GET", "b GET", "b GET")
		s.probed(t, "a 0s, b 2s")
	})
}

func (s *fakeService) probed(t *testing.T, want string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.probes, ", "); got != want {
		t.Errorf("the probes were %q; want %q", got, want)
	}
}

func TestALargeFleetsPollIsOverdueLaterAndAsksAgainUntilOneLeads(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		c.joinFleet(largeFleet)
		s.set("paused", "leaderless", "leaderless")
		time.AfterFunc(27*time.Second, func() { s.set("paused", "http://c", "leads") })
		if _, err := c.Work(t.Context(), "r1"); err == nil || time.Since(s.began) != 29*time.Second {
			t.Errorf("%v after %s", err, time.Since(s.began))
		}
		s.probed(t, "b 23s, b 26s, c 26s, b 29s, c 29s")
	})
}

func TestASlowAnswerHasItsServerProbedNowAndThen(t *testing.T) {
	withReplicas(t, func(t *testing.T, s *fakeService, c *Client) {
		c.joinFleet(largeFleet)
		if _, err := Get[struct{}](t.Context(), c, "/slow"); err != nil {
			t.Error(err)
		}
		s.probed(t, "a 6s, a 16s, a 26s")
	})
}
