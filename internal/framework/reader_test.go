package framework

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
)

// A slowAdapter answers for one framework, after a delay.
type slowAdapter struct {
	id           string
	delay, reads atomic.Int64
}

type answered struct{ Silent }

func (a *slowAdapter) Read(ctx context.Context, _ *cluster.Snapshot) []Report {
	a.reads.Add(1)
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(a.delay.Load())):
	}
	return []Report{{Framework: a.id, Answers: answered{}}}
}

func TestAnswersAreReadAtOnceForANewFrameworkAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := &slowAdapter{id: "first"}, &slowAdapter{id: "second"}
		var latest atomic.Pointer[Reports]
		r := NewReader([]Adapter{first, second}, func(all Reports) { latest.Store(&all) }, slog.New(slog.DiscardHandler))
		if !latest.Load().Pending {
			t.Error("nothing is pending before the first read")
		}
		go r.Run(t.Context())
		knows := func(id string) bool {
			synctest.Wait()
			return latest.Load().Of(id) == answered{}
		}
		if !knows("first") || !knows("second") || latest.Load().Pending {
			t.Fatalf("the reports are %+v", latest.Load())
		}

		for range 2 {
			r.Observe(&cluster.Snapshot{Frameworks: map[string]*cluster.Framework{"new": {}}})
			if synctest.Wait(); first.reads.Load() != 2 {
				t.Fatalf("there were %d reads", first.reads.Load())
			}
		}

		first.delay.Store(int64(time.Hour))
		time.Sleep(maxAge + 2*readPeriod)
		if knows("first") || !knows("second") || latest.Load().All[0].Problem == "" {
			t.Errorf("with one adapter stuck, the reports are %+v", latest.Load())
		}
	})
}

func TestTwoAddressesOfOneFrameworkCountOnce(t *testing.T) {
	r := NewReports([]Report{{Framework: "f", Problem: "down"}, {Framework: "f", Answers: answered{}}, {Framework: "f", Answers: answered{}}})
	if len(r.All) != 2 || r.Of("f") != (answered{}) {
		t.Errorf("the reports are %+v", r)
	}
}
