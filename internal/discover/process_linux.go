package discover

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

func processes(context.Context) (all []Process, err error) {
	entries, err := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		p := Process{PID: pid, Args: splitNUL(readProc(pid, "cmdline"))}
		// The program's name comes first, in brackets, and may hold anything.
		stat := readProc(pid, "stat")
		if fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:]); len(fields) > 1 {
			p.Parent, _ = strconv.Atoi(fields[1])
		}
		if p.isAgent() {
			p.Env = splitNUL(readProc(pid, "environ"))
		}
		all = append(all, p)
	}
	return all, err
}

func procPath(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// readProc returns nothing for a process that has gone, or is another user's.
func readProc(pid int, name string) string {
	data, _ := os.ReadFile(procPath(pid, name))
	return string(data)
}

func procLink(pid int, name string) string {
	target, _ := os.Readlink(procPath(pid, name))
	return target
}

func inspect(ctx context.Context, h *Host) error {
	pid := h.Agent.PID
	environ, err := os.ReadFile(procPath(pid, "environ"))
	if err != nil {
		return fmt.Errorf("read the agent's environment: %w; run this as root", err)
	}
	h.Agent.Env, h.Dir, h.Files = splitNUL(string(environ)), procLink(pid, "cwd"), disk{procPath(pid, "root")}
	h.OwnNetwork = procLink(pid, "ns/net") != procLink(os.Getpid(), "ns/net")
	var open []string
	for _, fd := range h.Files.List(procPath(pid, "fd")) {
		open = append(open, procLink(pid, "fd/"+fd))
	}
	h.Listens = listeners(readProc(pid, "net/tcp"), open)

	name := unitOf(readProc(pid, "cgroup"))
	if _, err := os.Stat("/run/systemd/system"); name != "" && err == nil {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		out, err := exec.CommandContext(ctx, "systemctl", "show", "--property=MainPID,ExecStart,EnvironmentFiles", "--", name).CombinedOutput()
		if err != nil {
			return fmt.Errorf("systemctl show %s: %w: %s", name, err, strings.TrimSpace(string(out)))
		}
		h.Unit = parseUnit(name, string(out))
	}
	return nil
}
