package proc

import (
	"errors"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// Unregister is Ctrl-C or Break, which makes a Mesos agent on Windows kill its
// tasks and leave the cluster.
const Unregister = syscall.SIGINT

// Windows has no such signals; these are never delivered.
const (
	Freeze = syscall.SIGHUP
	Thaw   = syscall.SIGHUP
)

// Detach starts cmd without a console. For /bin/sh it takes the sh on the path.
func Detach(cmd *exec.Cmd) error {
	if len(cmd.Args) > 0 && cmd.Args[0] == "/bin/sh" {
		cmd.Path, cmd.Err = exec.LookPath("sh")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	return cmd.Start()
}

// Signal ends a process for SIGTERM or SIGKILL, and for 0 fails unless it runs.
func Signal(pid int, sig syscall.Signal) error {
	h, err := windows.OpenProcess(windows.PROCESS_TERMINATE|windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(h) }()
	if event, _ := windows.WaitForSingleObject(h, 0); event == windows.WAIT_OBJECT_0 {
		return syscall.ESRCH
	}
	switch sig {
	case 0:
		return nil
	case syscall.SIGTERM, syscall.SIGKILL:
		return windows.TerminateProcess(h, 1)
	}
	return errors.ErrUnsupported
}

// SignalGroup is Signal: Windows has no groups.
func SignalGroup(pid int, sig syscall.Signal) error { return Signal(pid, sig) }
