//go:build !linux && !freebsd

package gate

import "syscall"

// Here only the program itself is killed, and if its host dies it ends at its
// timeout.

func ownGroup() *syscall.SysProcAttr { return nil }

func killGroup(int) {}
