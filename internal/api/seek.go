package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/backoff"
)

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
