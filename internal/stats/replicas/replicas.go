// Package replicas answers from the stats histories of all replicas as if they
// were one. Each has what arrived while it led, and the leader asks the others.
package replicas

import (
	"context"
	"slices"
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

// peersSince returns those that may have records that arrived since a time. Any may have some that are dated in the future.
func (h Histories) peersSince(since time.Time) []*Peer {
	now := time.Now()
	return slices.DeleteFunc(slices.Clone(h.Peers), func(p *Peer) bool {
		return p.Until.Before(since) && !since.After(now) || p.Until.Before(now.Add(-h.Own.MaxAge()))
	})
}

// Runs returns the last values of the tasks that match.
func (h Histories) Runs(ctx context.Context, q db.RunQuery) (db.Runs, []Missing, error) {
	in := h.inquire(ctx, q.Filter.Since)
	all := readRuns.everywhere(in, q)
	return db.MergeRuns(all, q.Limit), in.missing, in.err
}

// Newest returns the latest records that match, and one more from each history that has more. db.MergeNewest orders them.
func (h Histories) Newest(ctx context.Context, q db.NewestQuery) ([]db.Placed, []Missing, error) {
	in := h.inquire(ctx, q.Filter.Since)
	known := in.contents()
	all := readNewest.each(in, func(p *Peer) db.NewestQuery {
		return db.NewestQuery{Filter: q.Filter, Before: q.Before, Limit: q.Limit, Skip: known.skipped(h.Peers, p)}
	})
	return slices.Concat(all...), in.missing, in.err
}

// Charts draws the values that match. A query with no period gets one that covers them all.
func (h Histories) Charts(ctx context.Context, q db.ChartQuery) (db.Charts, []Missing, error) {
	in := h.inquire(ctx, q.Filter.Since)
	if q.Filter.Since.IsZero() {
		q.Filter.Since, q.Filter.Until = db.Cover(readExtent.everywhere(in, q.Filter))
	}
	all := readTracks.everywhere(in, q)
	return q.Draw(all), in.missing, in.err
}
