package server

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

// A turn is what api.TurnHeader holds.
type turn struct {
	client string
	number int
}

// inOrder refuses what a node sent by way of a replica that it has since left.
// A replica that wakes from a pause forwards all that waited in its sockets, and
// an old status or verb would land on top of a newer one.
func (s *Server) inOrder(next http.Handler) http.Handler {
	var mu sync.Mutex
	latest := map[string]turn{} // by node
	overtaken := func(r *http.Request) bool {
		var t turn
		if _, err := fmt.Sscanf(r.Header.Get(api.TurnHeader), "%32s %d", &t.client, &t.number); err != nil {
			return false
		}
		id, _, ok := s.plane.Identify(bearerToken(r))
		if !ok || id.Kind != auth.Node {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		if last := latest[id.Name]; last.client == t.client && last.number > t.number {
			return true
		}
		latest[id.Name] = t
		return false
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/v1/node/") && overtaken(r) {
			unavailable(w, "the node has since been heard by way of another replica")
			return
		}
		next.ServeHTTP(w, r)
	})
}
