package node

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"
)

const (
	firstPause = 50 * time.Millisecond
	lastPause  = 5 * time.Second
)

// A backoff spaces out the attempts of one loop, and logs each new error once.
type backoff struct {
	log   *slog.Logger
	what  string
	pause time.Duration
	last  string
}

// after reports whether an attempt succeeded. If not, it first waits.
func (b *backoff) after(ctx context.Context, err error) bool {
	if err == nil {
		if b.last != "" {
			b.log.Info("recovered", "from", b.what)
		}
		b.pause, b.last = 0, ""
		return true
	}
	if ctx.Err() == nil && err.Error() != b.last {
		b.last = err.Error()
		b.log.Warn(b.what, "error", err)
	}
	// The jitter keeps a fleet from returning to its server all at once.
	b.pause = min(max(b.pause*3/2, firstPause), lastPause)
	sleep(ctx, b.pause/2+rand.N(b.pause/2), nil)
	return false
}
