package server

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

// A route's metadata lists the kinds of token that it takes. With no list, a GET
// is for readers and anything else for admins.
const accessKey = "access"

var (
	readers = []auth.Kind{auth.Admin, auth.Viewer, auth.Automation}

	public = map[string]any{accessKey: []auth.Kind{}}
	// adminOnly is for a GET whose answer is not for every reader.
	adminOnly = allow(auth.Admin)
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
		refuse(w, r, limitsOf(r.Context()).failure("the token is not one of this server's"))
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
	stream := op.Responses["200"] != nil && op.Responses["200"].Content["text/event-stream"] != nil
	s.admit(w, r, kinds, stream, func(admitted context.Context) { next(huma.WithContext(ctx, admitted)) })
}

// guard is checkToken for the routes that huma does not serve.
func (s *Server) guard(next http.Handler, kinds ...auth.Kind) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.admit(w, r, kinds, false, func(admitted context.Context) { next.ServeHTTP(w, r.WithContext(admitted)) })
	})
}
