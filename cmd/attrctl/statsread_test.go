package main

import (
	"net/url"
	"testing"
	"testing/synctest"
	"time"
)

func TestStatsPeriodDoesNotMoveWhileItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := statsReader{query: url.Values{"since": {"5m"}, "until": {"2026-03-04"}}, started: time.Now()}
		for _, since := range []string{"5m0s", "15m0s", "25m0s"} {
			if got := r.path("/v1/stats", "0"); got != "/v1/stats?after=0&since="+since+"&until=2026-03-04" {
				t.Errorf("got %s, want since=%s", got, since)
			}
			<-time.After(10 * time.Minute)
		}
	})
}
