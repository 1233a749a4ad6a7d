package discover

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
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

	h.OwnPIDs = procLink(pid, "ns/pid") != procLink(os.Getpid(), "ns/pid")
	h.Container = h.OwnPIDs || !h.Files.Shared("/")
	if runsv, ok := h.above("runsv"); ok {
		h.RunitDir = procLink(runsv.PID, "cwd")
	}

	name := systemctl.UnitOf(readProc(pid, "cgroup"))
	if _, err := os.Stat("/run/systemd/system"); name == "" || err != nil {
		return nil //nolint:nilerr // no systemd runs here
	}
	p, err := systemctl.Show(ctx, name, unitProperties...)
	if err != nil {
		return err
	}
	h.Unit = unitFrom(name, p)
	if h.Unit.Obstacles, err = h.checkStop(ctx); err != nil {
		h.Unit.Obstacles = append(h.Unit.Obstacles, service.Obstacle{Reason: err.Error(), Fatal: true})
	}
	h.Unit.Members, err = members(ctx, name)
	return err
}

func members(ctx context.Context, unit string) ([]Process, error) {
	all, err := processes(ctx)
	all = slices.DeleteFunc(all, func(p Process) bool {
		return len(p.Args) == 0 || p.PID == os.Getpid() || systemctl.UnitOf(readProc(p.PID, "cgroup")) != unit
	})
	for i, p := range all {
		all[i].Env, _ = ps.Env(p.PID) // it may have gone
	}
	return all, err
}

// checkStop goes by the process's flags and Mesos's defaults, since the agent's
// API may be out of reach.
func (h Host) checkStop(ctx context.Context) ([]service.Obstacle, error) {
	unit, err := service.NewSystemd(h.Unit.Name)
	if err != nil {
		return nil, err
	}
	return unit.Obstacles(ctx, map[string]string{
		"work_dir":               h.value("work_dir"),
		"runtime_dir":            cmp.Or(h.value("runtime_dir"), "/var/run/mesos"),
		"systemd_enable_support": strconv.FormatBool(isTrue(cmp.Or(h.value("systemd_enable_support"), "true"))),
	})
}
