package server

import (
	"bytes"
	"net/http"

	"github.com/attrctl/attrctl/internal/park"
)

// turnAway is unavailable for what may be a probe. A whole fleet probes during an
// election, and keeps its connections for when that is over.
func (r *replica) turnAway(w http.ResponseWriter, req *http.Request, why string) {
	var spot *park.Spot
	if req.URL.Path == "/healthz" {
		spot = r.listener.Park(w, req)
	}
	if spot == nil {
		unavailable(w, why)
		return
	}
	answer := heldAnswer{header: w.Header()}
	unavailable(&answer, why)
	spot.Dismiss(answer.status, answer.header, answer.Bytes(), idleTimeout)
}

// A heldAnswer is a ResponseWriter that sends nothing.
type heldAnswer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *heldAnswer) Header() http.Header    { return a.header }
func (a *heldAnswer) WriteHeader(status int) { a.status = status }
