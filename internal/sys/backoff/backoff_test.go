package backoff

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func TestPausesGrowToALimitAndStartOverAfterASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Backoff{Log: slog.New(slog.DiscardHandler)}
		for range 2 {
			pauses := map[time.Duration]bool{}
			for i, most := 0, firstPause; i < 30; i, most = i+1, min(most*3/2, lastPause) {
				var succeeded bool
				pause := timed(func() { succeeded = b.After(t.Context(), errors.New("refused")) })
				if succeeded || pause < most/2 || pause > most {
					t.Fatalf("failure %d: succeeded is %v after %s; want false after %s to %s", i, succeeded, pause, most/2, most)
				}
				pauses[pause] = true
			}
			if len(pauses) < 20 {
				t.Errorf("the pauses have no jitter: %v", pauses)
			}
			if began := time.Now(); !b.After(t.Context(), nil) || time.Since(began) > 0 {
				t.Fatal("a success was not reported at once")
			}
		}
	})
}

// A logbook keeps each record's message and the values of its attributes.
type logbook struct {
	slog.Handler
	lines []string
}

func (*logbook) Enabled(context.Context, slog.Level) bool { return true }

func (l *logbook) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	for a := range r.Attrs {
		line += ": " + a.Value.String()
	}
	l.lines = append(l.lines, line)
	return nil
}

func TestEachNewErrorAndEachRecoveryIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &logbook{}
		b := Backoff{Log: slog.New(log), What: "report"}
		refused, reset := errors.New("refused"), errors.New("reset")
		for _, err := range []error{nil, refused, refused, reset, nil, nil, reset} {
			b.After(t.Context(), err)
		}
		stopped, stop := context.WithCancel(t.Context())
		stop()
		b.After(stopped, stopped.Err())
		if want := []string{"report: refused", "report: reset", "recovered: report", "report: reset"}; !slices.Equal(log.lines, want) {
			t.Errorf("the log is %q; want %q", log.lines, want)
		}
	})
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		for _, want := range []time.Duration{time.Minute, 30 * time.Second, 0} {
			if got := timed(func() { Sleep(ctx, time.Minute, nil) }); got != want {
				t.Errorf("slept %s; want %s", got, want)
			}
		}
	})
}

func TestANudgeEndsOneSleepEvenIfItCameFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wake := make(chan struct{}, 1)
		Notify(wake)
		Notify(wake)
		time.AfterFunc(time.Second, func() { Notify(wake) })
		for _, want := range []time.Duration{0, time.Second, time.Minute} {
			if got := timed(func() { Sleep(t.Context(), time.Minute, wake) }); got != want {
				t.Errorf("slept %s; want %s", got, want)
			}
		}
	})
}
