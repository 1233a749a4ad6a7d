package server

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/rollout"
)

// A route's metadata lists the kinds of token that it takes. With no list, a GET
// is for readers and anything else for admins.
const accessKey = "access"

var (
	readers = []rollout.Kind{rollout.Admin, rollout.Viewer, rollout.Automation}

	public = map[string]any{accessKey: []rollout.Kind{}}
	// adminOnly is for a GET whose answer is not for every reader.
	adminOnly = allow(rollout.Admin)
)

func allow(kinds ...rollout.Kind) map[string]any { return map[string]any{accessKey: kinds} }

type identityKey struct{}

// caller returns who sent the request.
func caller(ctx context.Context) rollout.Identity {
	id, _ := ctx.Value(identityKey{}).(rollout.Identity)
	return id
}

// identify checks the request's token against the kinds that may make it.
func (s *Server) identify(r *http.Request, kinds []rollout.Kind) (rollout.Identity, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return rollout.Identity{}, api.Errorf(http.StatusUnauthorized, "no token; send `Authorization: Bearer TOKEN`, or set ATTRCTL_TOKEN for the CLI")
	}
	id, ok := s.engine.Identify(token)
	if !ok {
		return id, api.Errorf(http.StatusUnauthorized, "the token is not one of this server's")
	}
	if !slices.Contains(kinds, id.Kind) {
		return id, api.Errorf(http.StatusForbidden, "a token of kind %s may not %s %s", id.Kind, r.Method, r.URL.Path)
	}
	return id, nil
}

func (s *Server) checkToken(ctx huma.Context, next func(huma.Context)) {
	kinds, ok := ctx.Operation().Metadata[accessKey].([]rollout.Kind)
	if !ok && ctx.Operation().Method == http.MethodGet {
		kinds = readers
	} else if !ok {
		kinds = []rollout.Kind{rollout.Admin}
	}
	if len(kinds) == 0 {
		next(ctx)
		return
	}
	r, w := humago.Unwrap(ctx)
	id, err := s.identify(r, kinds)
	if err != nil {
		writeProblem(w, err)
		return
	}
	next(huma.WithValue(ctx, identityKey{}, id))
}

// guard is checkToken for the routes that huma does not serve.
func (s *Server) guard(next http.Handler, kinds ...rollout.Kind) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, err := s.identify(r, kinds)
		if err != nil {
			writeProblem(w, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), identityKey{}, id)))
	})
}
