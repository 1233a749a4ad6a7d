package server

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

const (
	// maxBody is the size of the largest request that the API accepts, and
	// bodyTimeout how long it may take to arrive.
	maxBody     = api.MaxBody
	bodyTimeout = 30 * time.Second
	// idleTimeout is how long a connection may go without a request.
	idleTimeout = 2 * time.Minute
	// maxStreams is for each token.
	maxStreams = 128
	// retryAfter, in seconds, goes with every 429. Each allowance refills by then.
	retryAfter = "1"
)

// limitBodyTime holds a request to bodyTimeout. net/http lifts the deadline at the end of the body.
func limitBodyTime(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // the connection has gone
	}
}

// An allowance is what one token may ask.
type allowance struct {
	perSecond rate.Limit
	burst     int
	open      int
}

// A whole fleet shares the join token, and may enrol at once.
var allowances = map[auth.Kind]allowance{
	auth.Admin:      {2000, 20_000, 1024},
	auth.Viewer:     {200, 2000, 256},
	auth.Automation: {100, 1000, 256},
	auth.Node:       {100, 1000, 64},
	auth.Joiner:     {2000, 40_000, 20_000},
}

// Failures share one allowance. An address says little behind a proxy or a
// replica, and no valid token is ever held to it.
const (
	failuresPerSecond = 500
	failuresBurst     = 2000
)

// limits is how much of its allowance each token has used.
type limits struct {
	failures *rate.Limiter

	mu    sync.Mutex
	usage map[auth.Identity]*usage
	swept time.Time
}

type usage struct {
	requests      *rate.Limiter
	open, streams int
}

func newLimits() *limits {
	return &limits{failures: rate.NewLimiter(failuresPerSecond, failuresBurst), usage: map[auth.Identity]*usage{}}
}

type limitsKey struct{}

// limitsOf returns those of the handler that took the request.
func limitsOf(ctx context.Context) *limits { return ctx.Value(limitsKey{}).(*limits) }

// failure returns the answer to a request that has failed to authenticate.
func (l *limits) failure(why string) error {
	if !l.failures.Allow() {
		return api.Errorf(http.StatusTooManyRequests, "%s (and over %d requests a second are failing so)", why, failuresPerSecond)
	}
	return api.Errorf(http.StatusUnauthorized, "%s", why)
}

// enter counts a request against id until leave is called.
func (l *limits) enter(id auth.Identity, stream bool) (leave func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweep()
	a, u := allowances[id.Kind], l.usage[id]
	if u == nil {
		u = &usage{requests: rate.NewLimiter(a.perSecond, a.burst)}
		l.usage[id] = u
	}
	// Streams are counted apart, so that a token with all of its own open still works.
	count, most, what := &u.open, a.open, "requests"
	if stream {
		count, most, what = &u.streams, maxStreams, "streams"
	}
	switch {
	case *count >= most:
		return nil, api.Errorf(http.StatusTooManyRequests, "%s has %d %s open, which is its limit; close some, or give each client its own token", id, most, what)
	case !u.requests.Allow():
		return nil, api.Errorf(http.StatusTooManyRequests, "%s is past its limit of %g requests a second; slow down, or give each client its own token", id, a.perSecond)
	}
	*count++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		*count--
	}, nil
}

// sweep forgets, now and then, the tokens that have all of their allowance left.
func (l *limits) sweep() {
	now := time.Now()
	if now.Sub(l.swept) < 10*time.Minute {
		return
	}
	l.swept = now
	maps.DeleteFunc(l.usage, func(_ auth.Identity, u *usage) bool {
		return u.open+u.streams == 0 && u.requests.TokensAt(now) >= float64(u.requests.Burst())
	})
}
