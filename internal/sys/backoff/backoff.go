// Package backoff spaces out the attempts of a loop, and ends waits with their context.
package backoff

import (
	"cmp"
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
	// First and Max bound the pauses. Zero means 50 ms and 5 s.
	First, Max time.Duration

	pause time.Duration
	last  string
}

// After reports whether an attempt succeeded. If not, it first waits.
func (b *Backoff) After(ctx context.Context, err error) bool {
	if b.Note(ctx, err); err != nil {
		b.Wait(ctx)
	}
	return err == nil
}

// Note logs an attempt's new error, or the first success after one.
func (b *Backoff) Note(ctx context.Context, err error) {
	if err == nil {
		if b.last != "" {
			b.Log.Info("recovered", "from", b.What)
		}
		b.pause, b.last = 0, ""
	} else if ctx.Err() == nil && err.Error() != b.last {
		b.last = err.Error()
		b.Log.Warn(b.What, "error", err)
	}
}

// Wait pauses for longer than the time before. It logs nothing.
func (b *Backoff) Wait(ctx context.Context) {
	b.pause = min(max(b.pause*3/2, cmp.Or(b.First, firstPause)), cmp.Or(b.Max, lastPause))
	// The jitter keeps a fleet from returning to its server all at once.
	Sleep(ctx, b.pause/2+rand.N(b.pause/2), nil)
}

// Sleep returns after d, or when wake or ctx has something.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// Notify ends the Sleep that waits on wake, or else the next one. The channel must
// have room for one. It never blocks.
func Notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Until calls done, with a pause between calls, until it reports true or fails, or ctx ends.
func Until(ctx context.Context, pause time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if Sleep(ctx, pause, nil); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// Await waits for work that cannot be cancelled. When ctx ends, it is left behind.
func Await[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
