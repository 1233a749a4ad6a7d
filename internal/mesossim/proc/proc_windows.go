package proc

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

// Unregister has no signal on Windows; this one is never delivered.
const Unregister = syscall.SIGHUP

var errWindows = fmt.Errorf("a local cluster needs Linux or FreeBSD: %w", errors.ErrUnsupported)

// Detach fails: Windows has no sessions.
func Detach(*exec.Cmd) error { return errWindows }

// Signal fails: Windows has no signals.
func Signal(int, syscall.Signal) error { return errWindows }

// SignalGroup fails: Windows has no signals.
func SignalGroup(int, syscall.Signal) error { return errWindows }
