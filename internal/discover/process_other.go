//go:build !linux && !freebsd && !windows

package discover

import (
	"context"
	"errors"
)

func processes(context.Context) ([]Process, error) { return nil, errors.ErrUnsupported }

func inspect(context.Context, *Host) error { return errors.ErrUnsupported }
