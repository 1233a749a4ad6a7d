//go:build unix

package hook

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

// ownProgram is, on Linux, still ours after an upgrade has replaced the file.
func ownProgram() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// detached gives a process a session and a process group of its own.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func terminate(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGTERM) }
func kill(p *os.Process)      { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

// endedAsByShutdown reports whether a process died of a signal that a shutdown sends. A
// shell whose child has done so exits with 128 plus the signal.
func endedAsByShutdown(p *os.ProcessState) bool {
	signal := syscall.Signal(p.ExitCode() - 128)
	if status, ok := p.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal = status.Signal()
	}
	return slices.Contains([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGHUP}, signal)
}

// shutdownFiles are there while a shutdown is scheduled; FreeBSD's only in its last five minutes.
var shutdownFiles = map[string][]string{
	"linux":   {"/run/systemd/shutdown/scheduled", "/run/shutdown.pid"},
	"freebsd": {"/var/run/nologin"},
}

func shuttingDown(ctx context.Context) bool {
	for _, path := range shutdownFiles[runtime.GOOS] {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// It exits 1 in every state but "running", and a host may not have it.
	cmd := exec.CommandContext(ctx, "systemctl", "is-system-running")
	cmd.Env, cmd.WaitDelay = systemctl.ChildEnv(), time.Second
	state, _ := cmd.Output()
	// A systemd that gives no answer may be busy with the shutdown.
	return strings.TrimSpace(string(state)) == "stopping" || ctx.Err() != nil
}
