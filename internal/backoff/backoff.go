// Package backoff spaces out the attempts of a loop.
package backoff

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

// A Backoff belongs to one loop, and logs each new error of that loop once.
type Backoff struct {
	Log *slog.Logger
	// What is the loop's job, as in "report to attrctl".
	What string

	pause time.Duration
	last  string
}

// After reports whether an attempt succeeded. If not, it first waits.
func (b *Backoff) After(ctx context.Context, err error) bool {
	if err == nil {
		if b.last != "" {
			b.Log.Info("recovered", "from", b.What)
		}
		b.pause, b.last = 0, ""
		return true
	}
	if ctx.Err() == nil && err.Error() != b.last {
		b.last = err.Error()
		b.Log.Warn(b.What, "error", err)
	}
	// The jitter keeps a fleet from returning to its server all at once.
	b.pause = min(max(b.pause*3/2, firstPause), lastPause)
	Sleep(ctx, b.pause/2+rand.N(b.pause/2), nil)
	return false
}

// Sleep returns after d, or when wake or ctx has something.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// Nudge ends the Sleep that waits on wake, or else the next one. The channel must
// have room for one. It never blocks.
func Nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
