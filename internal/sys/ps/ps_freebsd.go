package ps

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// List returns every process.
func List(ctx context.Context) (all []Process, err error) {
	out, err := exec.CommandContext(ctx, "/bin/ps", "-ax", "-o", "pid=", "-o", "ppid=").Output()
	for line := range strings.Lines(string(out)) {
		var p Process
		if _, err := fmt.Sscan(line, &p.PID, &p.Parent); err == nil {
			all = append(all, p)
		}
	}
	return all, err
}

// Args returns a process's command line. It asks the kernel, since ps(1) joins
// the words with spaces.
func Args(pid int) ([]string, error) { return splitNUL(unix.SysctlRaw("kern.proc.args", pid)) }

// Env returns the environment that a process was started with.
func Env(pid int) ([]string, error) { return splitNUL(unix.SysctlRaw("kern.proc.env", pid)) }
