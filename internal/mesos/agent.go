package mesos

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/internal/mesospb"
	"github.com/attrctl/attrctl/restart"
)

const probeTimeout = 3 * time.Second

// Agent is one agent's HTTP API. It implements restart.Agent.
type Agent struct {
	conn
	base string
}

// NewAgent returns a client for the agent at url.
func NewAgent(url string, access Access) (*Agent, error) {
	u, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	// A kept connection that a restart has closed would read as a dead agent.
	c, err := dial(access, false)
	return &Agent{conn: c, base: u.String()}, err
}

func (a *Agent) call(ctx context.Context, c *agent.Call) (*agent.Response, error) {
	body, err := c.Marshal()
	if err != nil {
		return nil, err
	}
	resp := &agent.Response{}
	reply, err := a.exchange(ctx, a.base+"/api/v1", body)
	if err == nil && resp.Unmarshal(reply) != nil {
		err = errNotMesos
	}
	if err != nil {
		return nil, fmt.Errorf("agent %s: %w", c.Type, err)
	}
	return resp, nil
}

// Health asks GET_HEALTH, since /health answers 200 during recovery.
func (a *Agent) Health(ctx context.Context) restart.Health {
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := a.call(probe, &agent.Call{Type: agent.Call_GET_HEALTH})
	var status *statusError
	switch {
	case errors.As(err, &status) && status.code == http.StatusNotFound:
		// The port opens before the routes exist, and recovery begins after them.
		// An agent that hangs in between must be allowed to time out.
		return restart.Down
	case status != nil && status.code >= 500:
		return restart.Recovering
	case err == nil || status != nil || misaddressed(err):
		return restart.Up
	case !timedOut(err):
		return restart.Down
	}
	// Another actor serves /version, so it answers while the agent's own is busy.
	probe, cancel = context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := a.exchange(probe, a.base+"/version", nil); timedOut(err) && ctx.Err() == nil {
		return restart.Silent
	}
	return restart.Recovering
}

func timedOut(err error) bool {
	var network net.Error
	return errors.As(err, &network) && network.Timeout()
}

var errNotMesos = errors.New("the reply is not Mesos's; check agent.url")

// misaddressed reports whether a process answered, but our settings do not suit
// it. That must not pass for a dead agent, which may be started without a look
// at its tasks. Observe then gives the cause.
func misaddressed(err error) bool {
	var untrusted *tls.CertificateVerificationError
	return isAlert(err) || errors.Is(err, ErrNoCipher) || errors.As(err, &untrusted) ||
		errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, errNotMesos)
}

// agentState is the part of /state that the operator API has no call for.
type agentState struct {
	books
	Version   string            `json:"version"`
	StartTime seconds           `json:"start_time"`
	Flags     map[string]string `json:"flags"`
}

// Observe reads all that a change needs to know of the agent.
func (a *Agent) Observe(ctx context.Context) (view restart.AgentView, err error) {
	var (
		calls             sync.WaitGroup
		self, load        *agent.Response
		state             agentState
		loadErr, stateErr error
	)
	// One call goes alone: several at once can deadlock an agent that is starting.
	if self, err = a.call(ctx, &agent.Call{Type: agent.Call_GET_AGENT}); err != nil {
		return view, err
	}
	calls.Go(func() { load, loadErr = a.call(ctx, &agent.Call{Type: agent.Call_GET_STATE}) })
	calls.Go(func() {
		reply, err := a.exchange(ctx, a.base+"/state", nil)
		if err == nil {
			err = json.Unmarshal(reply, &state)
		}
		if err != nil {
			stateErr = fmt.Errorf("agent /state: %w", err)
		}
	})
	calls.Wait()
	// In a fixed order, so that one lasting fault does not read as news at each look.
	if err := cmp.Or(loadErr, stateErr); err != nil {
		return view, err
	}
	if len(state.Flags) == 0 {
		return view, errors.New("the agent's ACLs hide its flags; allow view_flags for our principal")
	}

	info := self.GetGetAgent().GetAgentInfo()
	view.AgentID, view.Hostname = info.GetID().GetValue(), info.GetHostname()
	view.Attributes = mesospb.Attributes(info.GetAttributes())
	view.Draining = self.GetGetAgent().GetDrainConfig() != nil
	view.Version, view.Started = state.Version, state.StartTime.time()
	view.Flags, view.DefaultRole = state.Flags, state.Flags["default_role"]
	if view.Resources, err = mesospb.Resources(info.GetResources()); err != nil {
		return view, err
	}
	if view.Total, err = state.total(); err != nil {
		return view, err
	}
	view.Load, err = loadOf(load.GetGetState())
	return view, err
}

// Kill signals an executor's container. One that has gone is no error.
func (a *Agent) Kill(ctx context.Context, e restart.Executor, force bool) error {
	resp, err := a.call(ctx, &agent.Call{Type: agent.Call_GET_CONTAINERS})
	if err != nil {
		return err
	}
	signal := int32(15)
	if force {
		signal = 9
	}
	for _, c := range resp.GetGetContainers().GetContainers() {
		if c.GetFrameworkID().GetValue() != e.Framework.ID || c.GetExecutorID().GetValue() != e.ID {
			continue
		}
		_, err := a.call(ctx, &agent.Call{
			Type:          agent.Call_KILL_CONTAINER,
			KillContainer: &agent.Call_KillContainer{ContainerID: c.ContainerID, Signal: &signal},
		})
		if err != nil && !says(err, "cannot be found") {
			return err
		}
	}
	return nil
}
