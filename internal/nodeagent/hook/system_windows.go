package hook

import (
	"context"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

func ownProgram() (string, error) { return os.Executable() }

// detached gives a process a hidden console of its own.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// Here only the program itself is ended, and at once.
func terminate(p *os.Process) { _ = p.Kill() }
func kill(*os.Process)        {}

func endedAsByShutdown(p *os.ProcessState) bool {
	const dbgTerminateProcess = 0x40010004 // of a process that a shutdown ends
	status := windows.NTStatus(p.ExitCode())
	return status == dbgTerminateProcess || status == windows.STATUS_CONTROL_C_EXIT
}

// shuttingDown cannot tell: Windows does not show a shutdown that is scheduled.
func shuttingDown(context.Context) bool { return false }
