//go:build !linux && !freebsd && !windows

package ps

import (
	"context"
	"errors"
)

// List fails on this system.
func List(context.Context) ([]Process, error) { return nil, errors.ErrUnsupported }

// Args fails on this system.
func Args(int) ([]string, error) { return nil, errors.ErrUnsupported }

// Env fails on this system.
func Env(int) ([]string, error) { return nil, errors.ErrUnsupported }
