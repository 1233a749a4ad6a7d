package mesos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"golang.org/x/sync/semaphore"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

// Master is the leading master's operator API. It implements change.Master.
type Master struct {
	leader
	// reading is held for the length of a whole-cluster read.
	reading    *semaphore.Weighted
	frameworks frameworkReads
	// watched is nil unless Watch is running.
	watched atomic.Pointer[picture]
}

// CheckArgument refuses an address that must not be on a command line.
func CheckArgument(address string) error {
	if strings.HasPrefix(address, "zk://") && strings.Contains(address, "@") {
		return errors.New("the address holds a password, which the process list shows; put the address in a file, and give file://PATH")
	}
	return nil
}

// NewMaster takes a zk:// address, or one or more URLs joined by commas. As
// in Mesos, file://PATH keeps an address with a password out of process lists.
// Masters found through ZooKeeper are spoken to over TLS if access names a CA.
func NewMaster(address string, access Access) (*Master, error) {
	c, err := dial(access, true)
	if err != nil {
		return nil, err
	}
	if path, ok := strings.CutPrefix(address, "file://"); ok {
		if address, err = textfile.Read(path); err != nil {
			return nil, fmt.Errorf("master: %w", err)
		}
		address = strings.TrimSpace(address)
	}
	m := &Master{leader: leader{conn: c}, reading: semaphore.NewWeighted(1), frameworks: frameworkReads{turn: semaphore.NewWeighted(1)}}
	switch {
	case !strings.HasPrefix(address, "zk://"):
		m.guess, err = roundRobin(address)
		m.spares = strings.Count(address, ",")
	case access.CAFile != "":
		m.guess, err = fromZooKeeper(address, "https")
	default:
		m.guess, err = fromZooKeeper(address, "http")
	}
	if err != nil {
		return nil, fmt.Errorf("master: %w", err)
	}
	return m, nil
}

func (m *Master) call(ctx context.Context, c *master.Call) (*master.Response, error) {
	body, err := c.Marshal()
	if err != nil {
		return nil, err
	}
	idempotent := c.Type != master.Call_RESERVE_RESOURCES && c.Type != master.Call_UNRESERVE_RESOURCES
	var reply []byte
	if wholeCluster[c.Type] {
		reply, err = readAlone(ctx, m, "/api/v1", body, readAll)
	} else {
		reply, err = m.send(ctx, "/api/v1", body, idempotent)
	}
	if err != nil {
		return nil, classify(c.Type.String(), err)
	}
	resp := &master.Response{}
	if err := resp.Unmarshal(reply); err != nil {
		return nil, fmt.Errorf("%s: read the master's reply: %w", c.Type, err)
	}
	return resp, nil
}

// classify marks the refusals that asking again will not change.
func classify(call string, err error) error {
	var status *statusError
	switch {
	case !errors.As(err, &status):
	case status.code == http.StatusUnauthorized:
		return fmt.Errorf("%w %s: %w; check the Mesos credential", change.ErrDenied, call, err)
	case status.code == http.StatusForbidden:
		return fmt.Errorf("%w %s: %w; check the master's ACLs", change.ErrDenied, call, err)
	case status.code == http.StatusBadRequest && !says(err, "Unknown agent") && !says(err, "No agent found") && !says(err, "DRAINING"):
		return fmt.Errorf("%w %s: %w", change.ErrDenied, call, err)
	}
	return fmt.Errorf("%s: %w", call, err)
}

func says(err error, text string) bool {
	var status *statusError
	return errors.As(err, &status) && strings.Contains(status.body, text)
}

// changeAgent makes a call that changes one agent. The master sends no event for any
// of these, so for the picture's sake the agent is then read.
func (m *Master) changeAgent(ctx context.Context, agentID string, c *master.Call) error {
	_, err := m.call(ctx, c)
	p := m.watched.Load()
	status, answered := errors.AsType[*statusError](err)
	// A 400 or a 409 says that the agent is not as the caller thought.
	news := err == nil || answered && (status.code == http.StatusBadRequest || status.code == http.StatusConflict)
	if p == nil || !news || ctx.Value(probing{}) != nil {
		return err
	}
	// The read goes on if the caller gives up, since the change has been made.
	_, _ = backoff.Await(ctx, func() (*registration, error) {
		ctx := context.WithoutCancel(ctx)
		a, unread := m.registration(ctx, agentID)
		if unread != nil {
			p.fail(unread)
			p.flush(ctx)
		}
		return a, unread
	})
	return err
}

// Deactivate stops offers of the agent's resources.
func (m *Master) Deactivate(ctx context.Context, agentID string) error {
	return m.changeAgent(ctx, agentID, &master.Call{
		Type:            master.Call_DEACTIVATE_AGENT,
		DeactivateAgent: &master.Call_DeactivateAgent{AgentID: mesos.AgentID{Value: agentID}},
	})
}

// Reserve makes one move, in the name of our principal.
func (m *Master) Reserve(ctx context.Context, agentID string, move change.ReserveCall) error {
	if err := plan.CheckCall(move); err != nil {
		return fmt.Errorf("%w: %w", change.ErrDenied, err)
	}
	agent := mesos.AgentID{Value: agentID}
	from, err := mesospb.FromResources(move.Resources)
	if err != nil {
		return err
	}
	if move.To == nil {
		return m.changeAgent(ctx, agentID, &master.Call{
			Type:               master.Call_UNRESERVE_RESOURCES,
			UnreserveResources: &master.Call_UnreserveResources{AgentID: agent, Resources: from},
		})
	}

	to := *move.To
	to.Principal = m.credential.Principal
	reserve := &master.Call_ReserveResources{AgentID: agent}
	if reserve.Resources, err = mesospb.FromResources(move.Resources.Reserved(to)); err != nil {
		return err
	}
	if len(move.Resources[0].Reservations) > 0 {
		if err := m.checkVersions(ctx, agentID); err != nil {
			return err
		}
		reserve.Source = from
	}
	return m.changeAgent(ctx, agentID, &master.Call{Type: master.Call_RESERVE_RESOURCES, ReserveResources: reserve})
}
