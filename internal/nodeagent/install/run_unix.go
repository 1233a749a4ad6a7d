//go:build unix

package install

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// Run runs the daemon until ctx ends, with its log on stderr. Under systemd it
// reports readiness, and feeds the watchdog while the daemon is alive.
func Run(ctx context.Context, stderr io.Writer, open Opener) error {
	log := slog.New(slog.NewTextHandler(stderr, nil))
	d, err := open(log)
	if err != nil {
		return err
	}
	notify := func(state string) {
		if _, err := daemon.SdNotify(false, state); err != nil {
			log.Warn("notify systemd", "error", err)
		}
	}
	var feed <-chan time.Time
	if limit, err := daemon.SdWatchdogEnabled(false); err != nil {
		return err
	} else if limit > 0 {
		feed = time.Tick(limit / 4)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.Run(ctx)
	}()
	// Readiness waits for neither attrctl nor the agent: a boot must not hang on them.
	notify(daemon.SdNotifyReady)
	for {
		select {
		case <-feed:
			if d.Alive() {
				notify(daemon.SdNotifyWatchdog)
			}
		case <-ctx.Done():
			// From here on systemd applies the stop timeout in place of the watchdog.
			notify(daemon.SdNotifyStopping)
			<-done
			return nil
		}
	}
}
