//go:build linux || freebsd

package gate

import "syscall"

// ownGroup lets the program be killed along with its children, and has the
// kernel tell it of our death. SIGTERM gives Serve the time to end the children.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// killGroup kills the process group that pid leads, if there is one.
func killGroup(pid int) { _ = syscall.Kill(-pid, syscall.SIGKILL) }
