//go:build long

package control

import (
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/testing/proptest"
)

// No replica fails by itself, so any fall below the floor is attrctl's doing.
func TestNoSequenceOfRequestsBreaksAFloor(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(t, rapid.IntRange(3, 5).Draw(t, "nodes"), rapid.SampledFrom([]string{"1", "2", "100%"}).Draw(t, "budget"))
			defer r.close()
			least := rapid.IntRange(1, 2).Draw(t, "floor")
			r.locked(func() { r.labels = map[string]map[string]string{"web": {"attrctl.min_healthy": strconv.Itoa(least)}} })
			serve(r, rapid.SampledFrom([]time.Duration{0, time.Millisecond, 2 * time.Second}).Draw(t, "relaunch"), r.hosts[:3]...)
			r.pass(2 * time.Second)
			r.locked(func() { r.warmUp = 2 * time.Second })
			for range 8 {
				node := r.hosts[rapid.IntRange(0, len(r.hosts)-1).Draw(t, "host")].name
				switch rapid.IntRange(0, 5).Draw(t, "act") {
				case 0:
					r.submit(retag(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "rack"), evicting))
				case 1:
					r.submit(retag("c", api.Options{Tasks: change.Evict, EvictAfter: "2s"}, node))
				case 2, 3:
					r.submit(service(api.ActionDrain, evicting, node))
				case 4:
					r.submit(service(api.ActionUncordon, api.Options{}, node))
				default:
					r.restartServer()
				}
				for range rapid.IntRange(0, 12).Draw(t, "ticks") {
					if r.pass(tick); r.healthy() < least {
						t.Fatalf("%d replicas are healthy after %q", r.healthy(), r.seen(""))
					}
				}
			}
		})
	})
}
