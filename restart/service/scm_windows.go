package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"

	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/restart"
)

// windowsService controls the Windows service that wraps mesos-agent.exe.
//
// The agent takes any console event as an order to kill its tasks and give up
// its ID, and wrappers stop it with Ctrl-C. When it exits by itself they start it
// again, or kill its descendants. So Stop gives the wrapper no say: it terminates
// the wrapper, then the agent, and nothing below the agent.
type windowsService struct {
	standalone
	name string
	// ranAgent is set once the service has been seen to run mesos-agent.exe.
	ranAgent atomic.Bool
}

// NewSCM takes the service's name, not its display name.
func NewSCM(name string) (restart.Service, error) {
	if name == "" || strings.ContainsAny(name, "/\\\x00") {
		return nil, fmt.Errorf("name is %q; want the agent's service as `sc query` lists it", name)
	}
	return &windowsService{name: name}, nil
}

// Start returns once the service runs.
func (s *windowsService) Start(ctx context.Context) error {
	_, err := withService(ctx, s.name, func(h *mgr.Service) (string, error) {
		asked := false
		return "", backoff.Until(ctx, statePoll, func() (bool, error) {
			status, err := query(h)
			switch {
			case err != nil:
			case status.State == svc.Stopped && asked:
				err = errors.New(stopped(status))
			case status.State == svc.Stopped:
				// The service manager may have yet to see the end, or a recovery
				// action may have been quicker.
				if err = h.Start(); errors.Is(err, windows.ERROR_SERVICE_ALREADY_RUNNING) {
					return false, nil
				}
				asked = true
			case status.State == svc.Paused && !asked:
				// NSSM pauses while it waits to restart the agent.
				asked = true
				_, err = h.Control(svc.Continue)
			}
			return status.State == svc.Running, err
		})
	})
	return err
}

// Stop returns once the service's process and the agent have gone.
func (s *windowsService) Stop(ctx context.Context) error {
	_, err := withService(ctx, s.name, func(h *mgr.Service) (string, error) {
		var ended uint32
		return "", backoff.Until(ctx, statePoll, func() (bool, error) {
			status, err := query(h)
			// Another process is the work of a recovery action. It is left alone,
			// because its agent may be in recovery.
			if err != nil || status.State == svc.Stopped || ended != 0 && status.ProcessId != ended {
				return true, err
			}
			if ended == 0 && status.ProcessId != 0 {
				if err = s.stopOnce(ctx, h, status.ProcessId); errors.Is(err, errGone) {
					return false, nil
				}
				ended = status.ProcessId
			}
			return false, err
		})
	})
	return err
}

func (s *windowsService) stopOnce(ctx context.Context, h *mgr.Service, pid uint32) error {
	w, err := openWrapper(ctx, h, pid)
	if err != nil {
		return err
	}
	defer w.close()
	if s.mayTerminate(w) {
		return w.terminate(ctx)
	}
	// CheckStop has had the node cleared for this.
	_, err = h.Control(svc.Stop)
	return err
}

// mayTerminate reports whether no member of w can be an executor. Between two
// starts of its agent a wrapper may run anything, such as timeout.exe, and an
// ordinary stop could then reach the next agent as a console event.
func (s *windowsService) mayTerminate(w *wrapper) bool {
	if w.agent() != nil {
		s.ranAgent.Store(true)
	}
	return s.ranAgent.Load() || w.understood()
}

// needsRestart ends a fix that a running wrapper does not take up.
const needsRestart = "; that takes a restart of the service, which ends its tasks, so make it when there are none"

// CheckStop looks at the service's settings and at its processes.
func (s *windowsService) CheckStop(ctx context.Context, _ map[string]string) (hazard string, err error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return withService(ctx, s.name, func(h *mgr.Service) (string, error) {
		config, configErr := basicConfig(h)
		status, statusErr := query(h)
		actions, actionsErr := h.RecoveryActions()
		if errors.Is(actionsErr, windows.ERROR_INVALID_LEVEL) {
			actionsErr = nil // this service manager has no such thing
		}
		if err := errors.Join(configErr, statusErr, actionsErr); err != nil {
			return "", err
		}
		hazard, err := checkSettings(s.name, config, status, actions)
		if err != nil {
			return "", err
		}
		w, err := openWrapper(ctx, h, status.ProcessId)
		if err != nil {
			return "", err
		}
		defer w.close()
		agent := w.agent()
		s.ranAgent.Store(agent != nil)
		switch {
		case agent == nil && w.understood():
			return "", errors.New("it runs no " + agentImage + ", so something else runs the agent; check agent.service.name")
		case agent == nil:
			if err := checkOrdinaryStop(h); err != nil {
				return "", err
			}
			return fmt.Sprintf("service %s runs no %s of its own, and its ordinary stop may be a console event, which also costs the agent its ID (have the wrapper run %[2]s%[3]s)", s.name, agentImage, needsRestart), nil
		case agent.inJob():
			return fmt.Sprintf("service %s keeps the agent in a job object, which may end the executors with the wrapper (turn off the wrapper's killing of the process tree%s)", s.name, needsRestart), nil
		}
		return hazard, nil
	})
}

// checkOrdinaryStop refuses a stop that the service manager would refuse. It never
// stops the services that depend on one: they outlive the end of its process, and
// while they run an ordinary stop fails.
func checkOrdinaryStop(h *mgr.Service) error {
	running, err := h.ListDependentServices(svc.Active)
	if len(running) > 0 {
		return fmt.Errorf("it runs no %s of its own, and Windows refuses an ordinary stop while %s depend on it; remove that dependency with `sc config`",
			agentImage, strings.Join(running, ", "))
	}
	return err
}

// query reports a service as stopped once its process has ended. The service
// manager learns of that a moment later, and Wine's never does.
func query(h *mgr.Service) (svc.Status, error) {
	status, err := h.Query()
	if err != nil || status.ProcessId == 0 {
		return status, err
	}
	p, err := openProcess(status.ProcessId, "")
	ended := errors.Is(err, errGone)
	if err == nil {
		ended, _ = p.ended()
		p.close()
	}
	if ended {
		status.State = svc.Stopped
	}
	return status, nil
}

// basicConfig leaves out the optional settings, for which mgr's Config fails
// where the service manager lacks one.
func basicConfig(h *mgr.Service) (mgr.Config, error) {
	var buf struct {
		windows.QUERY_SERVICE_CONFIG
		_ [8 << 10]byte // the most that its strings can take
	}
	var needed uint32
	err := windows.QueryServiceConfig(h.Handle, &buf.QUERY_SERVICE_CONFIG, 8<<10, &needed)
	return mgr.Config{ServiceType: buf.ServiceType, StartType: buf.StartType}, err
}

func checkSettings(name string, config mgr.Config, status svc.Status, actions []mgr.RecoveryAction) (hazard string, err error) {
	// The service manager takes our stop for a failure of the service.
	onFailure := func(action int) bool {
		return slices.ContainsFunc(actions, func(a mgr.RecoveryAction) bool { return a.Type == action })
	}
	switch {
	case status.State == svc.Stopped:
		return "", errors.New("it is stopped, so something else runs the agent; check agent.service.name")
	case config.StartType == mgr.StartDisabled:
		return "", errors.New("it is disabled, and could not be started again; enable it with `sc config`")
	case onFailure(mgr.ComputerReboot):
		return "", errors.New("it reboots the host when its process ends; change that with `sc failure`")
	case onFailure(mgr.RunCommand):
		return fmt.Sprintf("service %s runs a command when its process ends, which may end the executors (change that with `sc failure`)", name), nil
	}
	return "", nil
}

// Exited reports a wrapper that has exited with its agent.
func (s *windowsService) Exited(ctx context.Context, _ time.Time) (status, log string) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	status, _ = withService(ctx, s.name, func(h *mgr.Service) (string, error) {
		now, err := query(h)
		if err != nil || now.State != svc.Stopped {
			return "", err
		}
		return "service " + s.name + ": " + stopped(now), nil
	})
	return status, ""
}

func stopped(status svc.Status) string {
	code := status.Win32ExitCode
	if code == uint32(windows.ERROR_SERVICE_SPECIFIC_ERROR) {
		code = status.ServiceSpecificExitCode
	}
	return fmt.Sprintf("it stopped with exit code %d", code)
}

// withService returns what use says of the service. A call to the service manager
// cannot be cancelled, so when ctx ends it is left behind.
func withService(ctx context.Context, name string, use func(*mgr.Service) (string, error)) (string, error) {
	text, err := backoff.Await(ctx, func() (string, error) {
		m, err := mgr.Connect()
		if err != nil {
			return "", err
		}
		defer func() { _ = m.Disconnect() }()
		h, err := m.OpenService(name)
		if err != nil {
			return "", fmt.Errorf("%w; check agent.service.name", err)
		}
		defer h.Close()
		return use(h)
	})
	if err != nil {
		return "", fmt.Errorf("service %s: %w", name, err)
	}
	return text, nil
}

// Describe gives the service's name. Its wrapper's settings are not ours to read.
func (s *windowsService) Describe(context.Context) (restart.Description, error) {
	return restart.Description{Definition: s.name}, nil
}
