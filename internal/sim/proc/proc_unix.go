//go:build unix

package proc

import (
	"os/exec"
	"syscall"
)

// Unregister is the signal that makes a Mesos agent kill its tasks and leave the cluster.
const Unregister = syscall.SIGUSR1

// Freeze is the signal that stops a process without ending it, and Thaw lets it go on.
const (
	Freeze = syscall.SIGSTOP
	Thaw   = syscall.SIGCONT
)

// Detach starts cmd in a session of its own.
func Detach(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// Signal signals one process.
func Signal(pid int, sig syscall.Signal) error {
	if pid <= 1 {
		return syscall.ESRCH
	}
	return syscall.Kill(pid, sig)
}

// SignalGroup signals the group that pid leads, or pid alone if it leads none.
func SignalGroup(pid int, sig syscall.Signal) error {
	if pid > 1 && syscall.Kill(-pid, sig) == nil {
		return nil
	}
	return Signal(pid, sig)
}
