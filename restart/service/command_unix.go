//go:build unix

package service

import (
	"os"
	"syscall"
)

// detached gives the command a session of its own, out of reach of Ctrl-C, a
// hang-up, or any other signal to our process group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// namelessFile returns a file that vanishes when its last user closes it.
func namelessFile() (*os.File, error) {
	f, err := os.CreateTemp("", "nodeagent-output-")
	if err != nil {
		return nil, err
	}
	os.Remove(f.Name())
	return f, nil
}
