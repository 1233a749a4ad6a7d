package server

import (
	"encoding/json"
	"net/http"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/park"
	"github.com/attrctl/attrctl/internal/rollout"
)

// poll answers a node's request for work. Every node has one open at all times,
// so one that has to wait is parked.
func (s *Server) poll(w http.ResponseWriter, r *http.Request) {
	revision := r.URL.Query().Get("after")
	p, err := s.engine.Poll(caller(r.Context()).Name, revision)
	if err != nil {
		writeProblem(w, err)
		return
	}
	var work api.Work
	if p.Ready() {
		work, err = p.End(false)
	} else if spot := s.listener.Park(w, r); spot != nil {
		s.hold(spot, p, bearerToken(r), revision)
		return
	} else {
		work, err = p.Wait(r.Context())
	}
	if err != nil {
		writeProblem(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(work) // the node asks again
}

// hold answers a parked poll in time. While the node asks the same again, as an
// idle one does for ever, it stays parked. Each poll gets a new goroutine, since
// answering one leaves a deep stack.
func (s *Server) hold(spot *park.Spot, p *rollout.Poll, token, revision string) {
	p.Notify(spot.Wake)
	go func() {
		there := spot.Wait(p.Due, p.Ready)
		work, err := p.End(!there)
		var body []byte
		if err == nil {
			body, err = json.Marshal(work)
		}
		if err != nil || !there {
			spot.Drop()
			return
		}
		if spot.Answer(body); work.Revision != revision || !spot.Repeated() {
			spot.Leave()
		} else if next := s.pollAgain(token, revision); next != nil {
			s.hold(spot, next, token, revision)
		} else {
			spot.Drop()
		}
	}()
}

// pollAgain returns nil if the token is no longer a node's, or the poll is refused.
func (s *Server) pollAgain(token, revision string) *rollout.Poll {
	id, _, ok := s.engine.Identify(token)
	if !ok || id.Kind != rollout.Node {
		return nil
	}
	p, _ := s.engine.Poll(id.Name, revision) // the node is told why on its next connection
	return p
}
