package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"github.com/kardianos/service"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// Local returns this host's service manager.
func Local() (System, error) {
	m, err := mgr.Connect()
	if err != nil {
		return nil, fmt.Errorf("open the service manager, which takes an elevated prompt: %w", err)
	}
	return scm{}, m.Disconnect()
}

type scm struct{}

func (m scm) Install(ctx context.Context, s Spec) (notes []string, err error) {
	// Whoever can write the config can have any command run as the system. A
	// directory that is not named after us may be shared, and is the site's to guard.
	private := []string{s.StateDir}
	if dir := filepath.Dir(s.Config); strings.EqualFold(filepath.Base(dir), Name) {
		private = append(private, dir)
	} else {
		notes = append(notes, "make sure that only administrators can write to "+dir)
	}
	for _, dir := range private {
		if err := makePrivate(dir); err != nil {
			return nil, err
		}
	}
	if err := m.register(ctx, s); err != nil {
		return nil, fmt.Errorf("register the service: %w", err)
	}
	// To make the agent's service depend on ours would keep it down if we failed.
	return append(notes, "Windows runs no command ahead of a service, so "+callPrestart), m.Start(ctx)
}

func (m scm) register(ctx context.Context, s Spec) error {
	args := []string{"run", "--config", s.Config}
	// The service manager expands %NAME% in a command line, and has no escape.
	if strings.Count(s.Program+s.Config, "%") > 1 {
		return fmt.Errorf("%q and %q would be read as holding a variable; use paths without %%", s.Program, s.Config)
	}
	if err := withService(func(*mgr.Service) error { return nil }); absent(err) {
		r, err := newRegistrar(service.Config{Executable: s.Program, Arguments: args})
		if err != nil {
			return err
		}
		if err := r.Install(); err != nil {
			return err
		}
	}
	return withService(func(h *mgr.Service) error {
		const same = windows.SERVICE_NO_CHANGE
		command, old := windows.ComposeCommandLine(append([]string{s.Program}, args...)), registeredCommand()
		if err := windows.ChangeServiceConfig(h.Handle, same, mgr.StartAutomatic, same, windows.StringToUTF16Ptr(command), nil, nil, nil, nil, nil, nil); err != nil {
			return err
		}
		if command != old {
			if err := m.Stop(ctx); err != nil {
				return err
			}
		}
		if err := setPreshutdownLimit(h); err != nil {
			return err
		}
		// The last action is repeated for every later failure.
		if err := h.SetRecoveryActions([]mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: 3 * time.Second}}, 60); err != nil {
			return err
		}
		// This adds a start that fails, where the service manager knows of the setting.
		if err := h.SetRecoveryActionsOnNonCrashFailures(true); !errors.Is(err, windows.ERROR_INVALID_LEVEL) {
			return err
		}
		return nil
	})
}

// preshutdownLimit is long enough to finish a restart of the agent, or to roll it
// back. Unless asked, Windows gives 10 seconds, whatever progress is reported.
const preshutdownLimit = 10 * time.Minute

func setPreshutdownLimit(h *mgr.Service) error {
	// SERVICE_PRESHUTDOWN_INFO is one number of milliseconds.
	info := uint32(preshutdownLimit.Milliseconds())
	return windows.ChangeServiceConfig2(h.Handle, windows.SERVICE_CONFIG_PRESHUTDOWN_INFO, (*byte)(unsafe.Pointer(&info)))
}

// registeredCommand returns the service's command line, or "".
func registeredCommand() string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Services\`+Name, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	command, _, _ := key.GetStringValue("ImagePath")
	return command
}

func (scm) Start(ctx context.Context) error {
	return withService(func(h *mgr.Service) error {
		if err := h.Start(); err != nil && !errors.Is(err, windows.ERROR_SERVICE_ALREADY_RUNNING) {
			return fmt.Errorf("start the service: %w; the Application event log may say why", err)
		}
		return await(ctx, h, func(state svc.State) (bool, error) {
			if state == svc.Stopped {
				return false, errors.New("the service stopped at once; the Application event log says why")
			}
			return state == svc.Running, nil
		})
	})
}

func (scm) Stop(ctx context.Context) error {
	err := withService(func(h *mgr.Service) error {
		return await(ctx, h, func(state svc.State) (done bool, err error) {
			if state == svc.Running {
				_, err = h.Control(svc.Stop)
			}
			if errors.Is(err, windows.ERROR_SERVICE_NOT_ACTIVE) || errors.Is(err, windows.ERROR_SERVICE_CANNOT_ACCEPT_CTRL) {
				err = nil // it is on its way
			}
			return state == svc.Stopped, err
		})
	})
	if absent(err) {
		return nil
	}
	return err
}

func (scm) Remove(context.Context) error {
	if absent(withService(func(*mgr.Service) error { return nil })) {
		return nil
	}
	r, err := newRegistrar(service.Config{})
	if err != nil {
		return err
	}
	return r.Uninstall()
}

func absent(err error) bool { return errors.Is(err, windows.ERROR_SERVICE_DOES_NOT_EXIST) }

func withService(use func(*mgr.Service) error) error {
	m, err := mgr.Connect()
	if err != nil {
		return err
	}
	defer func() { _ = m.Disconnect() }()
	h, err := m.OpenService(Name)
	if err != nil {
		return err
	}
	defer h.Close()
	return use(h)
}

// await calls look with the service's state until it reports true or fails.
func await(ctx context.Context, h *mgr.Service, look func(svc.State) (bool, error)) error {
	err := backoff.Until(ctx, 100*time.Millisecond, func() (bool, error) {
		status, err := h.Query()
		if err != nil {
			return false, err
		}
		return look(status.State)
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("wait for the service: %w", err)
	}
	return err
}
