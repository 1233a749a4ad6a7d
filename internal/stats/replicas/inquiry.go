package replicas

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/stats/db"
)

// An inquiry is the questions that make up one answer. A peer that fails one is named, and is asked no more.
type inquiry struct {
	ctx           context.Context
	own           *db.DB
	authorization string
	// peers have answered everything so far.
	peers   []*Peer
	missing []Missing
	// err is the first that our own history gave.
	err error
}

// inquire leaves out the peers that had stopped leading by a time.
func (h Histories) inquire(ctx context.Context, since time.Time) *inquiry {
	return h.inquireOf(ctx, h.peersSince(since))
}

func (h Histories) inquireOf(ctx context.Context, peers []*Peer) *inquiry {
	return &inquiry{ctx: ctx, own: h.Own, authorization: h.Authorization, peers: peers}
}

func (in *inquiry) note(err error) { in.err = cmp.Or(in.err, err) }

// askPeers asks them all at once. The answers are in the order of the peers that are left.
func askPeers[Out any](in *inquiry, ask func(*Peer) (Out, error)) (answers []Out) {
	asked := in.peers
	all, errs := make([]Out, len(asked)), make([]error, len(asked))
	var wg sync.WaitGroup
	for i, p := range asked {
		wg.Go(func() { all[i], errs[i] = ask(p) })
	}
	wg.Wait()
	in.peers = nil
	for i, p := range asked {
		if errs[i] != nil {
			in.missing = append(in.missing, Missing{Replica: p.URL, Until: p.Until, Error: errs[i].Error()})
		} else {
			in.peers, answers = append(in.peers, p), append(answers, all[i])
		}
	}
	return answers
}

// each asks every history its own question, ours with a nil peer. Our answer comes last.
func (r read[In, Out]) each(in *inquiry, question func(*Peer) In) []Out {
	answers := askPeers(in, func(p *Peer) (Out, error) { return r.ask(in.ctx, p, in.authorization, question(p)) })
	own, err := r.local(in.own, in.ctx, question(nil))
	in.note(err)
	return append(answers, own)
}

func (r read[In, Out]) everywhere(in *inquiry, question In) []Out {
	return r.each(in, func(*Peer) In { return question })
}

// contents has those of each peer that answered.
type contents map[*Peer]db.Contents

func (in *inquiry) contents() contents {
	known := contents{}
	for i, c := range askPeers(in, func(p *Peer) (db.Contents, error) { return p.knownContents(in.ctx, in.authorization) }) {
		known[in.peers[i]] = c
	}
	return known
}

// skipped returns the batches that a peer, or we for nil, leave to the peers that led earlier.
// A node sends a batch again if the leader that stored it could not say so.
func (known contents) skipped(peers []*Peer, of *Peer) (all []db.Marks) {
	if of != nil {
		peers = peers[:slices.Index(peers, of)]
	}
	for _, earlier := range peers {
		marks := known[earlier].Marks
		if of != nil {
			marks = marks.Shared(known[of].Marks) // which keeps the question short
		}
		all = append(all, marks)
	}
	return all
}
