//go:build !linux

package hold

import (
	"errors"
	"time"
)

// ErrUnsupported is nil on a system that can hold exits.
var ErrUnsupported = errors.New("only Linux can do that")

// Permitted reports whether we may hold the processes of our own user.
func Permitted() bool { return false }

// Hold fails on this system.
func (Lease) Hold([]int, time.Duration) (map[int]error, error) { return nil, ErrUnsupported }
