package server

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/time/rate"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

// A route's metadata lists the kinds of token that it takes. With no list, a GET
// is for readers and anything else for admins.
const accessKey = "access"

var (
	readers = []auth.Kind{auth.Admin, auth.Viewer, auth.Automation}

	public     = map[string]any{accessKey: []auth.Kind{}}
	forReaders = allow(readers...)
	adminOnly  = allow(auth.Admin)
	// scoped is for a route on which the control plane holds automation to its scope.
	scoped = allow(auth.Admin, auth.Automation)

	errRevoked = api.Errorf(http.StatusUnauthorized, "the token has just been revoked")
)

func allow(kinds ...auth.Kind) map[string]any { return map[string]any{accessKey: kinds} }

type identityKey struct{}

// caller returns who sent the request.
func caller(ctx context.Context) auth.Identity {
	id, _ := ctx.Value(identityKey{}).(auth.Identity)
	return id
}

// revoked returns the refusal for a request whose token has gone since it began, or nil.
func revoked(ctx context.Context) error {
	if err := context.Cause(ctx); api.StatusOf(err) == http.StatusUnauthorized {
		return err
	}
	return nil
}

// bearerToken returns "" for a request that has none.
func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// admit serves a request whose token is of one of the kinds and within its limits.
// The context that serve gets names the caller, and ends if the token is revoked.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, kinds []auth.Kind, stream bool, serve func(context.Context)) {
	token := bearerToken(r)
	if token == "" {
		refuse(w, r, limitsOf(r.Context()).failure("no token; send `Authorization: Bearer TOKEN`, or set ATTRCTL_TOKEN for the CLI"))
		return
	}
	id, valid, ok := s.plane.Identify(token)
	if !ok {
		refuse(w, r, limitsOf(r.Context()).failure(cmp.Or(s.plane.Nodes.Waiting(token), "the token is not one of this server's")))
		return
	}
	leave, err := limitsOf(r.Context()).enter(id, stream)
	if err != nil {
		refuse(w, r, err)
		return
	}
	defer leave()
	if !slices.Contains(kinds, id.Kind) {
		refuse(w, r, api.Errorf(http.StatusForbidden, "a token of kind %s may not %s %s", id.Kind, r.Method, r.URL.Path))
		return
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(r.Context(), identityKey{}, id))
	defer cancel(nil)
	defer context.AfterFunc(valid, func() { cancel(errRevoked) })()
	serve(ctx)
}

// refuse answers without waiting for the body, which net/http would otherwise read first.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
	}
	writeProblem(w, err)
}

func (s *Server) checkToken(ctx huma.Context, next func(huma.Context)) {
	op := ctx.Operation()
	kinds, ok := op.Metadata[accessKey].([]auth.Kind)
	if !ok && op.Method == http.MethodGet {
		kinds = readers
	} else if !ok {
		kinds = []auth.Kind{auth.Admin}
	}
	if len(kinds) == 0 {
		next(ctx)
		return
	}
	r, w := humago.Unwrap(ctx)
	// The control plane checks again that a viewer's request is a dry run.
	if ctx.Query("dry_run") == "true" && slices.ContainsFunc(op.Parameters, func(p *huma.Param) bool { return p.Name == "dry_run" }) {
		kinds = append(slices.Clone(kinds), auth.Viewer)
	}
	stream := op.Responses["200"] != nil && op.Responses["200"].Content["text/event-stream"] != nil
	s.admit(w, r, kinds, stream, func(admitted context.Context) { next(huma.WithContext(ctx, admitted)) })
}

// guard is checkToken for the routes that huma does not serve.
func (s *Server) guard(next http.Handler, kinds ...auth.Kind) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.admit(w, r, kinds, false, func(admitted context.Context) { next.ServeHTTP(w, r.WithContext(admitted)) })
	})
}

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
