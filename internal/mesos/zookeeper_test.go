package mesos

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallsThatWaitForALeaderShareLookUps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const outage = 6 * time.Second
		electedAt, lookUps := time.Now().Add(outage), 0
		find := shareLookUps(func(context.Context) (string, error) {
			lookUps++
			if time.Sleep(10 * time.Millisecond); time.Now().Before(electedAt) {
				return "", errors.New("no master is elected")
			}
			return "leader:5050", nil
		})
		var calls sync.WaitGroup
		for i := range 150 {
			calls.Go(func() {
				for host := ""; host == ""; host, _ = find(t.Context()) {
					time.Sleep(time.Duration(i) * time.Millisecond)
				}
			})
		}
		calls.Wait()
		if most := int(outage/lookUpInterval) + 2; lookUps > most || time.Since(electedAt) > 2*lookUpInterval {
			t.Errorf("%d look-ups, want at most %d; the leader was found %s late", lookUps, most, time.Since(electedAt))
		}
	})
}

func TestACallerThatGivesUpLeavesTheLookUpToTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		find := shareLookUps(func(ctx context.Context) (string, error) {
			time.Sleep(time.Second)
			return "leader:5050", ctx.Err()
		})
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := find(impatient); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if host, err := find(t.Context()); host == "" || err != nil {
			t.Errorf("got %q, %v", host, err)
		}
	})
}
