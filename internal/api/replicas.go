package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// LeaderHeader is on what a follower passes back. It holds the leader's address.
const LeaderHeader = "Attrctl-Leader"

// TurnHeader holds a client's random ID, a space, and how often it has changed
// servers. It shows up a request that a paused replica passes on after its client gave up.
const TurnHeader = "Attrctl-Turn"

// The kernel of a paused server still takes connections and requests, so only
// silence gives it away: a poll that is overdue, or a probe that times out.
const (
	overdue      = time.Second
	probeTimeout = 2 * time.Second
	maxSlack     = 14 * time.Second
	// slow is when any other request is late. Probing sooner would add to the load of a busy leader.
	slow = 4 * time.Second
	// recheck is how often a server is probed while a slow answer or a stream lasts.
	recheck = 10 * time.Second
	// electionPatience is how long a request waits for the replicas to have a leader.
	electionPatience = 20 * time.Second
)

// replicas are the addresses of one service. With only one, nothing is ever probed.
type replicas struct {
	servers []string
	http    *http.Client
	id      string
	current atomic.Pointer[choice]
	// spread is the latest Work.Spread. It stays zero for all but nodes.
	spread atomic.Int64
	phase  float64 // random, from 0 to 1
	// seeking is a lock that can be waited for with a context.
	seeking chan struct{}
	// seeking guards these, which last until a server is found. slack is added to a
	// probe's time, and askAll is set once a search has stopped at one replica's word.
	slack  time.Duration
	askAll bool
}

// A choice is a server, for as long as we stay with it.
type choice struct {
	server string
	turn   int
	// redirected is set once the server has named another of our addresses as the leader.
	redirected atomic.Bool
	// doubted has it probed before the next request.
	doubted atomic.Bool
	// left ends the requests that still wait on it.
	left  context.Context
	leave func()
}

func newReplicas(id string) *replicas {
	return &replicas{id: id, phase: rand.Float64(), seeking: make(chan struct{}, 1)}
}

// pick returns the server for the next request.
func (r *replicas) pick(ctx context.Context) (*choice, error) {
	if len(r.servers) == 1 {
		return &choice{server: r.servers[0]}, nil
	}
	retry := backoff.Backoff{First: 200 * time.Millisecond, Max: 4 * time.Second}
	for began := time.Now(); ; {
		if c := r.current.Load(); c != nil && !c.doubted.Load() {
			return c, nil
		}
		c, err := r.seek(ctx, false)
		if !unavailable(err) || time.Since(began) > electionPatience {
			return c, err
		}
		retry.Wait(ctx)
		if ctx.Err() != nil {
			return nil, err
		}
	}
}

// leeway is how much slower a server may be for having a large fleet.
func (r *replicas) leeway() time.Duration { return time.Duration(r.spread.Load()) / 4 }

func (r *replicas) move(was *choice, server string) *choice {
	if was != nil && server == was.server {
		was.doubted.Store(false)
		return was
	}
	c := &choice{server: server}
	c.left, c.leave = context.WithCancel(context.Background())
	if was != nil {
		c.turn = was.turn + 1
		defer was.leave()
	}
	r.current.Store(c)
	return c
}

// watch returns the context for a request. It ends if the answer is late, the
// server fails a probe, and another serves.
func (r *replicas) watch(ctx context.Context, to *choice, hold time.Duration) (_ context.Context, done func()) {
	if len(r.servers) == 1 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stay := context.AfterFunc(to.left, func() { cancel(errors.New("it no longer leads")) })
	// Every probe costs a handshake, which a leader that is merely busy can least afford.
	late := time.AfterFunc(max(hold+overdue, slow)+r.leeway(), func() {
		for ctx.Err() == nil {
			to.doubted.Store(true)
			pause := recheck
			if _, err := r.seek(ctx, hold == PollPeriod); err != nil {
				pause = overdue + r.leeway()
			}
			backoff.Sleep(ctx, pause, nil)
		}
	})
	return ctx, func() {
		stay()
		late.Stop()
		cancel(nil)
	}
}

var errSilent = errors.New("no answer")

// seek finds a server that serves, unless another search has done so meanwhile.
func (r *replicas) seek(ctx context.Context, overduePoll bool) (*choice, error) {
	select {
	case r.seeking <- struct{}{}:
		defer func() { <-r.seeking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	was, current := r.current.Load(), r.servers[0]
	if was != nil {
		if !was.doubted.Load() {
			return was, nil
		}
		current = was.server
	}
	server, err := r.ask(ctx, r.candidates(current, overduePoll))
	if err != nil {
		// If all are swamped, giving up on each as early again would keep them so.
		if StatusOf(err) == 0 && errors.Is(err, errSilent) {
			r.slack = min(2*r.slack+probeTimeout, maxSlack)
		}
		return nil, err
	}
	r.slack, r.askAll = 0, false
	return r.move(was, server), nil
}

// A candidate is a server to probe, and how.
type candidate struct {
	server   string
	patience time.Duration
	// inTurn has the probe wait for this node's turn.
	inTurn bool
}

// candidates returns the current server, to be asked at once, and then the others,
// to be asked in this node's turn.
func (r *replicas) candidates(current string, overduePoll bool) []candidate {
	patience, at := probeTimeout+r.slack, slices.Index(r.servers, current)
	var others []candidate
	for _, server := range slices.Concat(r.servers[at+1:], r.servers[:at]) {
		// A server that is taking a whole fleet in is slow, not silent.
		others = append(others, candidate{server: server, patience: patience + r.leeway()})
	}
	if overduePoll {
		// The poll is question enough for its own server, and polls fall due at different times.
		return others
	}
	others[0].inTurn = true
	return append([]candidate{{server: current, patience: patience}}, others...)
}

// ask returns the first candidate that serves, or its leader if that is among our
// addresses and in reach.
func (r *replicas) ask(ctx context.Context, candidates []candidate) (string, error) {
	var failures []error
	for _, c := range candidates {
		if c.inTurn {
			r.awaitTurn(ctx)
		}
		leader, err := r.probe(ctx, c.server, c.patience)
		if err == nil {
			if slices.Contains(r.servers, leader) {
				if _, err := r.probe(ctx, leader, c.patience); err == nil {
					return leader, nil
				}
			}
			return c.server, nil
		}
		failures = append(failures, fmt.Errorf("reach attrctl at %s: %w", c.server, err))
		// In a large fleet, one replica's word that none leads does for the first try.
		if r.leeway() > overdue && StatusOf(err) != 0 && !r.askAll {
			r.askAll = true
			break
		}
	}
	return "", errors.Join(failures...)
}

// awaitTurn waits for this node's own moment in each spread of time. A whole fleet
// loses its leader at once, and if it all came back at once, its probes would run
// out of time and start again, for ever.
func (r *replicas) awaitTurn(ctx context.Context) {
	if spread := r.spread.Load(); spread > 0 {
		wait := spread - (time.Now().UnixNano()+int64(r.phase*float64(spread)))%spread
		backoff.Sleep(ctx, time.Duration(wait), nil)
	}
}

// probe returns the leader's address if the server is a follower.
func (r *replicas) probe(ctx context.Context, server string, patience time.Duration) (leader string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/healthz", nil)
	if err != nil {
		return "", err
	}
	resp, err := r.http.Do(req)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	body, err := answer(resp)
	if err != nil {
		return "", err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(body, 1<<10)) // which lets the connection be used again
	return resp.Header.Get(LeaderHeader), err
}
