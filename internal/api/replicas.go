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

var errSilent = errors.New("no answer")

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
	// seeking guards these. slack is added to a probe's time.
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
	for began, pause := time.Now(), 200*time.Millisecond; ; pause = min(2*pause, 4*time.Second) {
		if c := r.current.Load(); c != nil && !c.doubted.Load() {
			return c, nil
		}
		c, err := r.seek(ctx, false)
		if StatusOf(err) != http.StatusServiceUnavailable || time.Since(began) > electionPatience {
			return c, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

// leeway is how much slower a server may be for having a large fleet.
func (r *replicas) leeway() time.Duration { return time.Duration(r.spread.Load()) / 4 }

// awaitTurn waits for this node's own moment in each spread of time. A whole fleet
// loses its leader at once, and if it all came back at once, its probes would run
// out of time and start again, for ever.
func (r *replicas) awaitTurn(ctx context.Context) {
	if spread := r.spread.Load(); spread > 0 {
		wait := spread - (time.Now().UnixNano()+int64(r.phase*float64(spread)))%spread
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(wait)):
		}
	}
}

// seek finds a server that serves, and goes on to the leader if that is among our
// addresses and in reach. It asks the current one at once, and the others in this
// node's turn. For an overdue poll it asks only the others, and takes no turn: the
// poll is question enough for its own server, and polls fall due at different times.
func (r *replicas) seek(ctx context.Context, overduePoll bool) (*choice, error) {
	select {
	case r.seeking <- struct{}{}:
		defer func() { <-r.seeking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	was, first := r.current.Load(), 0
	if was != nil && !was.doubted.Load() {
		return was, nil
	} else if was != nil {
		first = slices.Index(r.servers, was.server)
	}
	var failures []error
	patience := probeTimeout + r.slack
	for i, server := range slices.Concat(r.servers[first:], r.servers[:first]) {
		if i == 0 && overduePoll {
			continue
		} else if i == 1 {
			// A server that is taking a whole fleet in is slow, not silent.
			if patience += r.leeway(); !overduePoll {
				r.awaitTurn(ctx)
			}
		}
		leader, err := r.probe(ctx, server, patience)
		if err != nil {
			failures = append(failures, fmt.Errorf("reach attrctl at %s: %w", server, err))
			// In a large fleet, one replica's word that none leads does for the first try.
			if StatusOf(err) != 0 && r.leeway() > overdue && !r.askAll {
				r.askAll = true
				break
			}
			continue
		}
		if slices.Contains(r.servers, leader) {
			if _, err := r.probe(ctx, leader, patience); err == nil {
				server = leader
			}
		}
		r.slack, r.askAll = 0, false
		return r.move(was, server), nil
	}
	// If all are swamped, giving up on each as early again would keep them so.
	if !slices.ContainsFunc(failures, func(err error) bool { return StatusOf(err) != 0 }) && errors.Is(errors.Join(failures...), errSilent) {
		r.slack = min(2*r.slack+probeTimeout, maxSlack)
	}
	return nil, errors.Join(failures...)
}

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
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	})
	return ctx, func() {
		stay()
		late.Stop()
		cancel(nil)
	}
}
