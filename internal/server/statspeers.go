package server

import (
	"net/http"
	"net/url"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/stats/replicas"
)

// statsWithPeers returns the stats service of a term, which also answers from the histories of earlier leaders.
func (r *replica) statsWithPeers(term *store.Term) *statsService {
	service := *r.stats
	for _, past := range term.PastLeaders() {
		service.Peers = append(service.Peers, &replicas.Peer{URL: past.URL, Until: past.Until, Transport: r.transport, NeedsTLS: r.config.TLSCert != ""})
	}
	return &service
}

// ownStats serves a follower's history. Only the leader can check a token, so it
// is asked for something small that takes the same kinds of token as stats do.
func (r *replica) ownStats(leader *url.URL) http.Handler {
	history := replicas.Handler(r.stats.Own)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if err := r.ask(req.Context(), leader, "/v1/freeze", req.Header["Authorization"]); err != nil {
			refuse(w, req, api.Errorf(http.StatusForbidden, "the leader at %s does not confirm that the token may read stats: %v", leader, err))
			return
		}
		history.ServeHTTP(w, req)
	})
}
