package backoff

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var errGaveUp = errors.New("gave up")

func TestUntilEndsWithSuccessOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errGaveUp)
		defer cancel()
		calls := 0
		err := Until(ctx, time.Second, func() (bool, error) {
			calls++
			return calls == 3, nil
		})
		if err != nil || calls != 3 {
			t.Errorf("got %v after %d calls", err, calls)
		}
		if err := Until(ctx, time.Second, func() (bool, error) { return false, nil }); !errors.Is(err, errGaveUp) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAwaitLeavesBehindWorkThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errGaveUp)
		defer cancel()
		if n, err := Await(ctx, func() (int, error) { return 1, nil }); n != 1 || err != nil {
			t.Errorf("got %d, %v", n, err)
		}
		release := make(chan int)
		defer close(release)
		if _, err := Await(ctx, func() (int, error) { return <-release, nil }); !errors.Is(err, errGaveUp) {
			t.Errorf("got %v", err)
		}
	})
}
