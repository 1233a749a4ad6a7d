// Package nodes is the server's end of the protocol that nodeagent speaks: enrolment,
// the poll for work, reports, and the six verbs by which a node reaches the master.
package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"hash/crc32"
	"hash/fnv"
	"log/slog"
	"strconv"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/mover"
	"github.com/attrctl/attrctl/internal/control/scheduler"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/upkeep"
	"github.com/attrctl/attrctl/internal/mesos"
)

// Master is what nodes need of the Mesos master.
type Master interface {
	change.Master
	// Locate returns the zero value for an agent that the master does not list.
	Locate(ctx context.Context, agentID string) (mesos.Listing, error)
}

// A Service answers nodes.
type Service struct {
	state     *state.State
	master    Master
	scheduler *scheduler.Scheduler
	upkeep    *upkeep.Controller
	mover     *mover.Controller
	log       *slog.Logger
	results   resultMetrics
	// verifying has a slot for each new agent ID that is being checked at the master.
	verifying chan struct{}
}

// New returns a service.
func New(s *state.State, master Master, sched *scheduler.Scheduler, up *upkeep.Controller, moves *mover.Controller, log *slog.Logger) *Service {
	return &Service{
		state: s, master: master, scheduler: sched, upkeep: up, mover: moves, log: log,
		results: newResultMetrics(), verifying: make(chan struct{}, parallelChecks),
	}
}

// update is a transaction on a node that may have been forgotten.
func (s *Service) update(name string, write func(*state.Tx, *state.Node) error) error {
	return s.state.Update(func(tx *state.Tx) error {
		n, err := tx.FindNode(name)
		if err != nil {
			return err
		}
		return write(tx, n)
	})
}

// returnTime is what a new leader allows for each node's handshake and status.
const returnTime = 1400 * time.Microsecond

// Poll returns a node's work once that differs from revision, or within
// api.PollPeriod. A node whose ctx ends first has hung up, and is offline.
func (s *Service) Poll(ctx context.Context, name, revision string) (work api.Work, err error) {
	err = s.update(name, func(tx *state.Tx, _ *state.Node) error {
		tx.BeginPoll(name)
		return nil
	})
	if err != nil {
		return work, err
	}
	// Each node has its own moment in the period, so polls do not stay bunched after a failover.
	phase := time.Duration(crc32.ChecksumIEEE([]byte(name))) * time.Microsecond
	due, cancel := context.WithTimeout(ctx, api.PollPeriod-(time.Duration(time.Now().UnixNano())+phase)%api.PollPeriod)
	defer cancel()
	s.state.Await(due, func(v *state.View) <-chan struct{} {
		n := v.Node(name) // a node is not forgotten while it has a poll open
		if work = workOf(v, n); work.Revision != revision {
			return nil
		}
		return n.Changed()
	})
	err = s.state.Write(func(tx *state.Tx) { tx.EndPoll(name, ctx.Err() != nil) })
	return work, cmp.Or(ctx.Err(), err)
}

func workOf(v *state.View, n *state.Node) api.Work {
	w := api.Work{NeedStatus: n.Status == nil, Eager: n.NeedsTopUp}
	// A released grant is sent too: only so is a node that has restarted brought to tell its result again.
	if n.Grant.AwaitsResult() {
		w.Grant = &api.Grant{ID: n.Grant.ID(), Target: n.Grant.Target(), Control: controlOf(v, n)}
	}
	for _, p := range n.Previews {
		w.Previews = append(w.Previews, api.Preview{ID: p.ID, Target: p.Target, Policy: p.Policy})
	}
	// A hash, unlike a counter, means the same to the next server process.
	h := fnv.New64a()
	_ = json.NewEncoder(h).Encode(w) // neither the types nor the hash can fail
	w.Revision = strconv.FormatUint(h.Sum64(), 36)
	w.Spread = time.Duration(v.NodeCount()) * returnTime
	return w
}

// controlOf returns what may still be altered of the change under n's grant.
func controlOf(v *state.View, n *state.Node) change.Control {
	if !n.Grant.Stands() {
		return change.Control{Cancel: true}
	}
	op, c := v.ChangeOf(n)
	return change.Control{
		Policy: op.PolicyOf(c), Hold: !n.Grant.HadTurn(), Cancel: n.Grant.CalledOff() || op.Cancelling, ReturnLimit: n.Grant.ReturnLimit(),
	}
}

// advise returns the frameworks' advice for the grant or the preview that id names. A node
// gets it afresh with each look at the master, and so never plans by an old one.
func (s *Service) advise(n *state.Node, id string) change.Advice {
	for _, p := range n.Previews {
		if p.ID == id {
			return s.mover.Advise(n.Name, p.Target, p.Policy)
		}
	}
	if !n.Grant.Stands() || n.Grant.ID() != id {
		return change.Advice{}
	}
	var policy change.Policy
	s.state.Read(func(v *state.View) {
		if op, c := v.ChangeOf(n); c != nil {
			policy = op.PolicyOf(c)
		}
	})
	return s.mover.Advise(n.Name, n.Grant.Target(), policy)
}
