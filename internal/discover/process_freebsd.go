package discover

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// processes takes arguments from the kernel, since ps joins them with spaces.
func processes(ctx context.Context) (all []Process, err error) {
	out, err := exec.CommandContext(ctx, "/bin/ps", "-ax", "-o", "pid=", "-o", "ppid=").Output()
	for line := range strings.Lines(string(out)) {
		var p Process
		if _, err := fmt.Sscan(line, &p.PID, &p.Parent); err != nil {
			continue
		}
		args, _ := unix.SysctlRaw("kern.proc.args", p.PID) // it may have gone
		if p.Args = splitNUL(string(args)); p.isAgent() {
			env, _ := unix.SysctlRaw("kern.proc.env", p.PID)
			p.Env = splitNUL(string(env))
		}
		all = append(all, p)
	}
	return all, err
}

func inspect(_ context.Context, h *Host) error {
	env, err := unix.SysctlRaw("kern.proc.env", h.Agent.PID)
	if err != nil {
		return fmt.Errorf("read the agent's environment: %w; run this as root", err)
	}
	h.Agent.Env = splitNUL(string(env))
	return nil
}
