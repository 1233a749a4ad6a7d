package minicluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/proc"
	"github.com/attrctl/attrctl/resources"
)

// DefaultResources are an agent's unless its options say otherwise.
const DefaultResources = "cpus:4;mem:4096;disk:10000;ports:[31000-32000]"

// AgentOptions describe a new agent. The zero value will do.
type AgentOptions struct {
	// Name is the agent's hostname: node1, node2 and so on by default.
	Name string
	// Attributes and Resources are as in Mesos's flags.
	Attributes, Resources string
	Layout                Layout
	// Flags add to and replace the agent's flags. An empty value removes one, so
	// that {"resources": ""} gives an agent that detects its resources. Unlike
	// Mesos's, the default registration_backoff_factor is 10ms, and on the
	// stand-in the default executor_reregistration_timeout is 250ms.
	Flags map[string]string
}

// An Agent is a Mesos agent with the directories and the service of a host of its own.
type Agent struct {
	Name, URL string
	// Dir is the root of the host. Dir/etc/default/mesos-slave is sourced at each start if it exists.
	Dir, WorkDir, LogFile string
	// FlagDir is Dir/etc/mesos-slave, with a file for each flag.
	FlagDir string
	// AttributesPath, a directory or a file as the layout has it, and ResourcesPath hold those two flags.
	AttributesPath, ResourcesPath string
	// StartCommand returns once the agent is launched, and StopCommand once it
	// has gone. Both may be repeated, and run at the same time.
	StartCommand, StopCommand []string

	cluster *Cluster
	service service
}

// Info is an agent as the master sees it.
type Info struct {
	master.Response_GetAgents_Agent
	ID               string
	Attributes       attributes.List
	Total, Allocated resources.List
}

// AddAgent returns once the new agent has registered.
func (c *Cluster) AddAgent(ctx context.Context, options AgentOptions) (*Agent, error) {
	c.mu.Lock()
	c.agents++
	name := cmp.Or(options.Name, fmt.Sprint("node", c.agents))
	c.mu.Unlock()
	address, err := c.FreeAddress()
	if err != nil {
		return nil, err
	}
	dir := c.path("agents", name)
	s := service(dir)
	a := &Agent{
		Name: name, URL: "http://" + address, Dir: dir, WorkDir: s.path("work"), LogFile: s.path(agentLog), FlagDir: s.path(flagDir),
		StartCommand: c.self("start", dir), StopCommand: c.self("stop", dir), cluster: c, service: s,
	}
	if _, err := os.Stat(dir); err == nil {
		return nil, fmt.Errorf("the cluster already has an agent called %s", name)
	}
	if err := a.install(options, address); err != nil {
		return nil, fmt.Errorf("install %s: %w", name, err)
	}
	if err := a.Start(); err != nil {
		return nil, err
	}
	return a, a.WaitReady(ctx)
}

// Start does what StartCommand does.
func (a *Agent) Start() error {
	_, err := a.service.start()
	return err
}

// Run starts the agent, which must not be running, and returns its exit status
// once it has exited: -1 if a signal ended it.
func (a *Agent) Run(ctx context.Context) (int, error) {
	exited, err := a.service.start()
	if err != nil || exited == nil {
		return 0, cmp.Or(err, fmt.Errorf("%s is already running", a.Name))
	}
	select {
	case status := <-exited:
		return status, nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s still runs: %w", a.Name, ctx.Err())
	}
}

// Stop does what StopCommand does.
func (a *Agent) Stop() error { return a.service.stop() }

// Restart stops and starts the agent, and waits until it is ready.
func (a *Agent) Restart(ctx context.Context) error {
	if err := a.Stop(); err != nil {
		return err
	}
	if err := a.Start(); err != nil {
		return err
	}
	return a.WaitReady(ctx)
}

// PID is that of the agent's process, or 0 if none runs.
func (a *Agent) PID() int { return a.service.running(agentPID) }

// Signal signals the agent's process behind its service's back.
func (a *Agent) Signal(sig syscall.Signal) error { return proc.Signal(a.PID(), sig) }

// Starts counts the agent's launches by anyone, the first included.
func (a *Agent) Starts() int {
	data, _ := os.ReadFile(a.service.path(startsFile))
	return strings.Count(string(data), "\n")
}

// Log is all that the agent has printed since it was added.
func (a *Agent) Log() string {
	data, _ := os.ReadFile(a.LogFile)
	return string(data)
}

// WaitExit waits until the agent's process has gone.
func (a *Agent) WaitExit(ctx context.Context) error { return waitGone(ctx, a.PID()) }

// WaitReady waits until the agent's present process has recovered and has
// registered with the present master. If none runs it fails at once, quoting
// the log, unless a supervisor is about to start one.
func (a *Agent) WaitReady(ctx context.Context) error {
	return poll(ctx, func() error {
		if a.PID() == 0 {
			err := fmt.Errorf("%s is not running:\n%s", a.Name, logTail(a.LogFile))
			if _, supervised := a.service.duration(restartFile); supervised {
				return err
			}
			return final{err}
		}
		if err := pastOpening(a.LogFile); err != nil {
			return err
		}
		launched, err := os.Stat(a.service.path(startsFile))
		if err != nil {
			return err
		}
		own, err := a.Call(ctx, &agent.Call{Type: agent.Call_GET_AGENT})
		if err != nil {
			return fmt.Errorf("%w; its log ends:\n%s", err, logTail(a.LogFile))
		}
		info, err := a.Info(ctx)
		if err != nil {
			return err
		}
		registered := time.Unix(0, max(info.RegisteredTime.GetNanoseconds(), info.ReregisteredTime.GetNanoseconds()))
		if info.ID != own.GetGetAgent().GetAgentInfo().GetID().GetValue() || registered.Before(launched.ModTime()) {
			return fmt.Errorf("%s has not registered since it started", a.Name)
		}
		return nil
	})
}

// Info fails if the master does not list the agent.
func (a *Agent) Info(ctx context.Context) (Info, error) {
	agents, err := a.cluster.Agents(ctx)
	if err != nil {
		return Info{}, err
	}
	for _, listed := range agents {
		if strings.HasSuffix(listed.GetPID(), "@"+strings.TrimPrefix(a.URL, "http://")) {
			total, totalErr := mesospb.Resources(listed.TotalResources)
			allocated, allocatedErr := mesospb.Resources(listed.AllocatedResources)
			return Info{listed, listed.AgentInfo.ID.GetValue(), mesospb.Attributes(listed.AgentInfo.Attributes), total, allocated}, errors.Join(totalErr, allocatedErr)
		}
	}
	return Info{}, fmt.Errorf("the master does not list %s", a.Name)
}

// SlowStop makes each stop leave the agent running for d before it signals it.
// It writes d to Dir/slow-stop; zero removes that.
func (a *Agent) SlowStop(d time.Duration) error { return a.service.setDuration(slowStopFile, d) }

// RestartAlways has a supervisor start the agent again, delay after each exit
// that was not a stop. It writes delay to Dir/restart-always; zero removes that.
func (a *Agent) RestartAlways(delay time.Duration) error {
	if err := a.service.setDuration(restartFile, delay); err != nil {
		return err
	}
	return a.service.locked(launchLock, a.service.ensureSupervisor)
}

// Prestart has a command run before each launch, like ExecStartPre=-. Its output goes to the log.
func (a *Agent) Prestart(argv []string) error { return a.service.writeArgv(prestartFile, argv) }
