package install

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
)

const (
	// stopHint is how long the service manager is asked to wait for our next word.
	stopHint = 30 * time.Second
	// eventID is any of those that EventCreate.exe, our message file, prints as given.
	eventID = 1
)

// Run runs the daemon as a service, with its log in the event log. In a process
// that is no service it runs until ctx ends, with its log on stderr.
func Run(ctx context.Context, stderr io.Writer, open Opener) error {
	// kardianos/service would go by svc.IsWindowsService, which guesses from the
	// parent process and is wrong under Wine. The service manager itself knows.
	h := &handler{open: open}
	if err := svc.Run(Name, h); !errors.Is(err, windows.ERROR_FAILED_SERVICE_CONTROLLER_CONNECT) {
		return errors.Join(err, h.err)
	}
	d, err := open(slog.New(slog.NewTextHandler(stderr, nil)))
	if err == nil {
		d.Run(ctx)
	}
	return err
}

type handler struct {
	open Opener
	err  error
}

func (h *handler) Execute(_ []string, requests <-chan svc.ChangeRequest, status chan<- svc.Status) (ownCode bool, code uint32) {
	// The service must run even where it cannot log.
	log := slog.New(slog.DiscardHandler)
	if events, err := eventlog.Open(Name); err == nil {
		defer events.Close()
		log = slog.New(slog.NewTextHandler(eventWriter{events}, &slog.HandlerOptions{ReplaceAttr: dropTime}))
	}
	var d Daemon
	if d, h.err = h.open(log); h.err != nil {
		log.Error("cannot start", "error", h.err)
		return true, 1
	}
	// Only the service manager ends a service: a user's logoff is a signal too.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.Run(ctx)
	}()
	// Preshutdown allows the minutes that Install asks for, where shutdown allows seconds.
	now := svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptPreShutdown}
	var progress <-chan time.Time
	for {
		status <- now
		select {
		case r := <-requests:
			if r.Cmd == svc.Stop || r.Cmd == svc.PreShutdown {
				stop()
				now, progress = svc.Status{State: svc.StopPending, WaitHint: uint32(stopHint.Milliseconds())}, time.Tick(stopHint/4)
			}
		case <-progress:
			now.CheckPoint++
		case <-done:
			return false, 0
		}
	}
}

func dropTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

// An eventWriter makes an event of each line of a text handler that prints no time.
type eventWriter struct{ events *eventlog.Log }

func (w eventWriter) Write(line []byte) (int, error) {
	level, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	report := w.events.Info
	switch level {
	case "level=ERROR":
		report = w.events.Error
	case "level=WARN":
		report = w.events.Warning
	}
	return len(line), report(eventID, text)
}
