package mesos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// wholeCluster are the calls whose answers grow with the cluster. The master does
// nothing else while it builds one.
var wholeCluster = map[master.Call_Type]bool{
	master.Call_GET_STATE: true, master.Call_GET_AGENTS: true, master.Call_GET_FRAMEWORKS: true, master.Call_GET_TASKS: true,
	master.Call_GET_EXECUTORS: true, master.Call_GET_OPERATIONS: true, master.Call_GET_ROLES: true,
}

// readAlone makes a whole-cluster read, of which one is in flight at most. It decodes
// the reply as that arrives.
func readAlone[T any](ctx context.Context, m *Master, path string, body []byte, decode func(io.Reader) (T, error)) (none T, _ error) {
	if err := m.reading.Acquire(ctx, 1); err != nil {
		return none, err
	}
	return backoff.Await(ctx, func() (value T, err error) {
		// Hanging up does not stop the master, so it must not free the turn.
		defer m.reading.Release(1)
		ctx := context.WithoutCancel(ctx)
		var unreadable error
		err = m.try(ctx, true, func(base string) error {
			reply, err := m.open(ctx, base+path, body)
			if err != nil {
				return err
			}
			defer reply.Close()
			value, unreadable = decode(reply)
			return nil
		})
		return value, cmp.Or(err, unreadable)
	})
}

// A Listing is where the master says that an agent is.
type Listing struct {
	ID       string `json:"id"`
	Hostname string `json:"hostname"`
	// PID holds the agent's address. It is empty for one that is not yet back after a failover.
	PID    string `json:"pid"`
	Active bool   `json:"active"`
	// RolesHidden is true if ACLs keep some of its reservations from us.
	RolesHidden bool `json:"-"`
}

// IP returns the address in the PID, or "".
func (l Listing) IP() string { return ipOf(l.PID) }

// Locate reads one agent. The listing is zero if it is unknown or unreachable.
func (m *Master) Locate(ctx context.Context, agentID string) (Listing, error) {
	agents, err := listings(m.send(ctx, "/master/slaves?slave_id="+url.QueryEscape(agentID), nil, true))
	for _, a := range agents {
		if a.ID == agentID {
			return a, nil
		}
	}
	return Listing{}, err
}

// Agents reads the whole cluster.
func (m *Master) Agents(ctx context.Context) ([]Listing, error) {
	return listings(readAlone(ctx, m, "/master/slaves", nil, readAll))
}

func listings(reply []byte, err error) ([]Listing, error) {
	if err != nil {
		return nil, classify("read agents from master", err)
	}
	var list struct {
		Agents []struct {
			Listing
			books
		} `json:"slaves"`
		Recovered []Listing `json:"recovered_slaves"`
	}
	if err := json.Unmarshal(reply, &list); err != nil {
		return nil, fmt.Errorf("read agents from master: %w", err)
	}
	if list.Agents == nil {
		return nil, errors.New("read agents from master: the reply is not Mesos's; check the master's address")
	}
	agents := list.Recovered
	for _, a := range list.Agents {
		_, err := a.total()
		a.RolesHidden = err != nil
		agents = append(agents, a.Listing)
	}
	return agents, nil
}
