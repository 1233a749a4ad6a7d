package install

import (
	"context"
	"log/slog"
)

// A Daemon is what the service runs.
type Daemon interface {
	// Run returns once ctx has ended and it is safe to exit.
	Run(ctx context.Context)
	// Alive is false once the daemon has hung.
	Alive() bool
}

// An Opener makes the daemon. Its error is a failed start of the service.
type Opener func(*slog.Logger) (Daemon, error)
