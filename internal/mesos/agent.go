package mesos

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/restart"
)

const probeTimeout = 3 * time.Second

// Agent is one agent's HTTP API. It implements restart.Agent.
type Agent struct {
	// WorkDir is where this host sees the agent's work directory. By default that
	// is where the agent's own flag says.
	WorkDir string

	conn
	base     string
	states   stateReads
	lastLoad atomic.Pointer[countedLoad]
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

// freshness is how sure a view of the agent must be.
type freshness int

const (
	fresh freshness = iota
	// recent allows what was read a short while ago, if nothing says that it has changed.
	recent
)

// Observe reads all that a change needs to know of the agent.
func (a *Agent) Observe(ctx context.Context) (change.AgentView, error) { return a.observe(ctx, fresh) }

// ObserveRecent is Observe with the last list of tasks, if no counter has moved since.
func (a *Agent) ObserveRecent(ctx context.Context) (change.AgentView, error) {
	return a.observe(ctx, recent)
}

// observe makes one call at a time: several at once can deadlock an agent that is starting.
func (a *Agent) observe(ctx context.Context, f freshness) (view change.AgentView, err error) {
	self, err := a.call(ctx, &agent.Call{Type: agent.Call_GET_AGENT})
	if err != nil {
		return view, err
	}
	info := self.GetGetAgent().GetAgentInfo()
	now, err := a.counters(ctx)
	if err != nil {
		return view, err
	}
	state, err := a.state(ctx, now, info.GetID().GetValue(), f)
	if err != nil {
		return view, err
	}

	view.AgentID, view.Hostname = info.GetID().GetValue(), info.GetHostname()
	view.Attributes = mesospb.Attributes(info.GetAttributes())
	view.Draining = self.GetGetAgent().GetDrainConfig() != nil
	view.KillingExecutors = now.work["executors_terminating"] > 0
	view.Version, view.Started = state.Version, state.StartTime.time()
	view.Flags, view.DefaultRole = maps.Clone(state.flags), state.flags["default_role"]
	if view.Resources, err = mesospb.Resources(info.GetResources()); err != nil {
		return view, err
	}
	if view.Total, err = state.total(); err != nil {
		return view, err
	}
	view.Load, err = a.load(ctx, now, f)
	return view, err
}

// A countedLoad was read after its counters were.
type countedLoad struct {
	change.Load
	counters counters
}

// load spares the agent, if a recent view will do, the listing of every task that it has run.
func (a *Agent) load(ctx context.Context, now counters, f freshness) (change.Load, error) {
	// No counter moves when the end of a task is acknowledged.
	ended := func(t change.Task) bool { return t.Phase == change.Ended }
	if last := a.lastLoad.Load(); f == recent && last != nil && now.sameWork(last.counters) && !slices.ContainsFunc(last.Tasks, ended) {
		return last.Load, nil
	}
	resp, err := a.call(ctx, &agent.Call{Type: agent.Call_GET_STATE})
	if err != nil {
		return change.Load{}, err
	}
	load, err := loadOf(resp.GetGetState())
	if err == nil {
		a.lastLoad.Store(&countedLoad{load, now})
	}
	return load, err
}

// Kill signals an executor's container. One that has gone is no error.
func (a *Agent) Kill(ctx context.Context, e change.Executor, force bool) error {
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
