package mesos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
)

// stateTimeout outlasts a resolver that tries each of its servers in vain.
const stateTimeout = 2 * time.Minute

// agentState is what holds for the life of the agent's process, and its books.
//
// Only /state has the start time and the books. To answer it the agent looks up
// its master's name in DNS, and does nothing else meanwhile. So it is read once
// for each process, and again only when the books may have changed.
type agentState struct {
	books
	Version   string  `json:"version"`
	StartTime seconds `json:"start_time"`

	// These were read before /state was.
	counters counters
	flags    map[string]string
	stamp    booksStamp
}

// stateReads holds the latest agentState, which is never altered.
type stateReads struct {
	shared sharedRead[*agentState]
	latest atomic.Pointer[agentState]
}

// state returns an agentState that has held at some time since now was asked for.
func (a *Agent) state(ctx context.Context, now counters, agentID string, f freshness) (*agentState, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	read := func(ctx context.Context) (*agentState, error) { return a.readState(ctx, now, agentID) }
	for s := a.states.latest.Load(); ; {
		if s != nil && now.sameProcess(s.counters) {
			stamp, err := a.stampBooks(ctx, s.flags, agentID)
			if err != nil {
				return nil, err
			}
			if stamp.equal(s.stamp) || !stamp.known && f == recent && time.Since(s.counters.asked) < reuseLimit {
				return s, nil
			}
		}
		var err error
		// A read that someone else began earlier has to pass the same checks.
		if s, err = a.states.shared.do(ctx, read); err != nil || !s.counters.asked.Before(now.asked) {
			return s, err
		}
	}
}

func (a *Agent) readState(ctx context.Context, now counters, agentID string) (_ *agentState, err error) {
	s := &agentState{counters: now}
	if s.flags, err = a.flags(ctx); err != nil {
		return nil, err
	}
	if s.stamp, err = a.stampBooks(ctx, s.flags, agentID); err != nil {
		return nil, err
	}
	// A reply that is not waited for would only be asked for again.
	reply, err := a.withTimeout(stateTimeout).exchange(ctx, a.base+"/state", nil)
	if err == nil {
		err = json.Unmarshal(reply, s)
	}
	if err != nil {
		return nil, fmt.Errorf("agent /state: %w", err)
	}
	a.states.latest.Store(s)
	return s, nil
}

func (a *Agent) flags(ctx context.Context) (map[string]string, error) {
	resp, err := a.call(ctx, &agent.Call{Type: agent.Call_GET_FLAGS})
	if status, ok := errors.AsType[*statusError](err); ok && status.code == http.StatusForbidden {
		return nil, errors.New("the agent's ACLs hide its flags; allow view_flags for our principal")
	}
	flags := map[string]string{}
	for _, f := range resp.GetGetFlags().GetFlags() {
		flags[f.Name] = f.GetValue()
	}
	return flags, err
}
