// Package replicas answers from the stats histories of all replicas as if they
// were one. Each has what arrived while it led, and the leader asks the others.
package replicas

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/stats/db"
)

// Histories are this server's and those of its peers.
type Histories struct {
	Own *db.DB
	// Peers are in the order in which they last led.
	Peers []*Peer
	// Authorization is the header of the request being answered, which peers are given.
	Authorization string
}

// As returns the histories for the use of one request.
func (h Histories) As(authorization string) Histories {
	h.Authorization = authorization
	return h
}

// Missing names a replica whose part of an answer is not there.
type Missing struct {
	Replica string    `json:"replica" doc:"The replica whose history is not in this answer."`
	Until   time.Time `json:"until" doc:"It has records that arrived before this time."`
	Error   string    `json:"error" doc:"Why it could not be read."`
}

// peersSince returns those that may have records that arrived since a time.
func (h Histories) peersSince(since time.Time) []*Peer {
	oldest := time.Now().Add(-h.Own.MaxAge())
	return slices.DeleteFunc(slices.Clone(h.Peers), func(p *Peer) bool { return p.Until.Before(since) || p.Until.Before(oldest) })
}

// askAll asks peers at once, and returns those that answered with their answers.
func askAll[Out any](peers []*Peer, ask func(*Peer) (Out, error)) (up []*Peer, answers []Out, missing []Missing) {
	all, errs := make([]Out, len(peers)), make([]error, len(peers))
	var wg sync.WaitGroup
	for i, p := range peers {
		wg.Go(func() { all[i], errs[i] = ask(p) })
	}
	wg.Wait()
	for i, p := range peers {
		if errs[i] != nil {
			missing = append(missing, Missing{Replica: p.URL, Until: p.Until, Error: errs[i].Error()})
		} else {
			up, answers = append(up, p), append(answers, all[i])
		}
	}
	return up, answers, missing
}

// everywhere returns the answers of the peers that are up, and then our own.
func (r read[In, Out]) everywhere(ctx context.Context, h Histories, since time.Time, in In) ([]Out, []Missing, error) {
	_, answers, missing := askAll(h.peersSince(since), func(p *Peer) (Out, error) { return r.ask(ctx, p, h.Authorization, in) })
	own, err := r.local(h.Own, ctx, in)
	return append(answers, own), missing, err
}

// Problems returns those that match, the most recent first.
func (h Histories) Problems(ctx context.Context, f db.Filter) ([]db.Problem, []Missing, error) {
	all, missing, err := readProblems.everywhere(ctx, h, f.Since, f)
	return db.MergeProblems(slices.Concat(all...)), missing, err
}

// Jobs returns those that have sent records or had problems since a time, sorted.
func (h Histories) Jobs(ctx context.Context, since time.Time) ([]db.Job, []Missing, error) {
	active, missing, err := readActivity.everywhere(ctx, h, since, since)
	if err != nil {
		return nil, nil, err
	}
	problems, alsoMissing, err := h.Problems(ctx, db.Filter{Since: since})
	if len(alsoMissing) > len(missing) {
		missing = alsoMissing
	}
	return db.MergeJobs(slices.Concat(active...), problems), missing, err
}

// Runs returns the last values of the tasks that match.
func (h Histories) Runs(ctx context.Context, q db.RunQuery) (db.Runs, []Missing, error) {
	all, missing, err := readRuns.everywhere(ctx, h, q.Filter.Since, q)
	return db.MergeRuns(all, q.Limit), missing, err
}

// Charts draws the values that match.
func (h Histories) Charts(ctx context.Context, q db.ChartQuery) (db.Charts, []Missing, error) {
	all, missing, err := readTracks.everywhere(ctx, h, q.Filter.Until.Add(-q.Window), q)
	return q.Draw(all), missing, err
}
