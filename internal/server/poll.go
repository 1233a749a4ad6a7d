package server

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/park"
	"github.com/attrctl/attrctl/internal/rollout"
)

// poll answers a node's request for work. Every node has one open at all times,
// so one that has to wait is parked.
func (s *Server) poll(w http.ResponseWriter, r *http.Request) {
	p, err := s.engine.Poll(caller(r.Context()).Name, r.URL.Query().Get("after"))
	if err != nil {
		writeProblem(w, err)
		return
	}
	var work api.Work
	if p.Ready() {
		work, err = p.End(false)
	} else if spot := s.listener.Park(w, r); spot != nil {
		p.Notify(spot.Wake)
		go answerParked(spot, p)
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

func answerParked(spot *park.Spot, p *rollout.Poll) {
	there := spot.Wait(time.Now().Add(api.PollPeriod), p.Ready)
	work, err := p.End(!there)
	var body []byte
	if err == nil {
		body, err = json.Marshal(work)
	}
	if err != nil || !there {
		spot.Drop()
		return
	}
	spot.Answer(body)
}
