//go:build !linux && !freebsd && !windows

package discover

import (
	"context"
	"errors"
)

func inspect(context.Context, *Host) error { return errors.ErrUnsupported }
