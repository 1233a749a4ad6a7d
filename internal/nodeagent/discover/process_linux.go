package discover

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/attrctl/attrctl/internal/sys/ps"
	"github.com/attrctl/attrctl/internal/sys/systemctl"
	"github.com/attrctl/attrctl/restart/service"
)

// readProc returns nothing for a process that has gone, or is another user's.
func readProc(pid int, name string) string {
	data, _ := os.ReadFile(ps.Path(pid, name))
	return string(data)
}

func procLink(pid int, name string) string {
	target, _ := os.Readlink(ps.Path(pid, name))
	return target
}

func inspect(ctx context.Context, h *Host) error {
	pid := h.Agent.PID
	environ, err := ps.Env(pid)
	if err != nil {
		return fmt.Errorf("read the agent's environment: %w; run this as root", err)
	}
	h.Agent.Env, h.Dir, h.Files = environ, procLink(pid, "cwd"), disk{ps.Path(pid, "root")}
	h.OwnNetwork = procLink(pid, "ns/net") != procLink(os.Getpid(), "ns/net")
	var open []string
	for _, fd := range h.Files.List(ps.Path(pid, "fd")) {
		open = append(open, procLink(pid, "fd/"+fd))
	}
	h.Listens = listeners(readProc(pid, "net/tcp"), open)

	name := systemctl.UnitOf(readProc(pid, "cgroup"))
	if _, err := os.Stat("/run/systemd/system"); name != "" && err == nil {
		p, err := systemctl.Show(ctx, name, "MainPID", "ExecStart", "EnvironmentFiles")
		if err != nil {
			return err
		}
		h.Unit = unitFrom(name, p)
		if h.StopHazard, err = h.checkStop(ctx); err != nil {
			h.StopHazard = err.Error()
		}
	}
	return nil
}

// checkStop goes by the process's flags and Mesos's defaults, since the agent's
// API may be out of reach.
func (h Host) checkStop(ctx context.Context) (hazard string, err error) {
	unit, err := service.NewSystemd(h.Unit.Name)
	if err != nil {
		return "", err
	}
	return unit.CheckStop(ctx, map[string]string{
		"work_dir":               h.value("work_dir"),
		"runtime_dir":            cmp.Or(h.value("runtime_dir"), "/var/run/mesos"),
		"systemd_enable_support": strconv.FormatBool(isTrue(cmp.Or(h.value("systemd_enable_support"), "true"))),
	})
}
