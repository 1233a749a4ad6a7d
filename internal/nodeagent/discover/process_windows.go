package discover

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/windows/svc/mgr"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// inspect finds the service whose process is nearest above the agent. Windows
// has no call that reads another process's environment.
func inspect(_ context.Context, h *Host) error {
	if _, err := ps.Args(h.Agent.PID); err != nil {
		return fmt.Errorf("read the agent's command line: %w; run this as an administrator", err)
	}
	m, err := mgr.Connect()
	if err != nil {
		return fmt.Errorf("open the service manager: %w; run this as an administrator", err)
	}
	defer m.Disconnect()
	names, err := m.ListServices()
	if err != nil {
		return fmt.Errorf("list services: %w", err)
	}
	hosted := map[int][]string{}
	for _, name := range names {
		if s, err := m.OpenService(name); err == nil {
			if status, err := s.Query(); err == nil && status.ProcessId != 0 {
				hosted[int(status.ProcessId)] = append(hosted[int(status.ProcessId)], name)
			}
			s.Close()
		}
	}
	for _, p := range slices.Concat([]Process{h.Agent}, h.Ancestors) {
		if names := hosted[p.PID]; len(names) == 1 {
			h.Unit = Unit{Name: names[0], MainPID: p.PID}
			break
		}
	}
	return nil
}
