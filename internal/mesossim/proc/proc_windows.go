package proc

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

// Windows has no such signals; these are never delivered.
const (
	Unregister = syscall.SIGHUP
	Freeze     = syscall.SIGHUP
	Thaw       = syscall.SIGHUP
)

var errWindows = fmt.Errorf("a local cluster needs Linux or FreeBSD: %w", errors.ErrUnsupported)

// Detach fails: Windows has no sessions.
func Detach(*exec.Cmd) error { return errWindows }

// Signal fails: Windows has no signals.
func Signal(int, syscall.Signal) error { return errWindows }

// SignalGroup fails: Windows has no signals.
func SignalGroup(int, syscall.Signal) error { return errWindows }
