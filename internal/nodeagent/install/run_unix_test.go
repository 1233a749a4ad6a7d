//go:build unix

package install

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
)

// A puppet is a daemon that answers and ends as the test says.
type puppet struct {
	alive chan bool
	end   chan struct{}
}

func (p puppet) Run(context.Context) { <-p.end }
func (p puppet) Alive() bool         { return <-p.alive }

func TestSystemdHearsOfReadinessLifeAndTheStop(t *testing.T) {
	// A socket's path has to be short.
	t.Chdir(t.TempDir())
	socket, err := net.ListenPacket("unixgram", "notify")
	must(t, err)
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", "notify")
	t.Setenv("WATCHDOG_USEC", "4000")
	t.Setenv("WATCHDOG_PID", "")
	hear := func(want string) {
		t.Helper()
		buf := make([]byte, 100)
		if n, _, err := socket.ReadFrom(buf); err != nil || string(buf[:n]) != want {
			t.Fatalf("systemd heard %q, want %q: %v", buf[:n], want, err)
		}
	}

	failure := errors.New("bad config")
	if err := Run(t.Context(), io.Discard, func(*slog.Logger) (Daemon, error) { return nil, failure }); !errors.Is(err, failure) {
		t.Errorf("Run = %v", err)
	}

	p, done := puppet{make(chan bool), make(chan struct{})}, make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { done <- Run(ctx, io.Discard, func(*slog.Logger) (Daemon, error) { return p, nil }) }()
	hear("READY=1")
	p.alive <- true
	hear("WATCHDOG=1")
	p.alive <- false
	close(p.alive)
	stop()
	hear("STOPPING=1")
	select {
	case <-done:
		t.Fatal("Run returned before the daemon had ended")
	case p.end <- struct{}{}:
	}
	must(t, <-done)
}
