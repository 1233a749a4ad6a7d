package gate

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
)

func counting(a Answer, err error) (h *host, launches *int) {
	launches = new(int)
	return &host{name: "g", node: node7, ask: func(context.Context, []byte) (Answer, error) {
		*launches++
		return a, err
	}}, launches
}

func TestProgramIsLaunchedOnceASecond(t *testing.T) {
	for _, c := range []struct {
		answer Answer
		err    error
	}{{answer: Delay("busy")}, {err: errors.New("failed")}, {answer: Allow()}} {
		synctest.Test(t, func(t *testing.T) {
			h, launches := counting(c.answer, c.err)
			for range 300 {
				if err := h.Review(t.Context(), plan); (err == nil) != (c.answer == Allow()) {
					t.Fatalf("%v: got %v", c, err)
				}
				time.Sleep(10 * time.Millisecond)
			}
			if *launches != 3 {
				t.Errorf("%v: %d launches in 3 s", c, *launches)
			}
		})
	}
}

func TestOnlyADelayCarriesOverToAnotherPlan(t *testing.T) {
	for answer, want := range map[Answer]int{Allow(): 2, Refuse("no"): 2, Delay("busy"): 1} {
		synctest.Test(t, func(t *testing.T) {
			h, launches := counting(answer, nil)
			_ = h.Review(t.Context(), change.Change{Method: change.SoftRestart})
			_ = h.Review(t.Context(), plan)
			if *launches != want {
				t.Errorf("%v: %d launches, want %d", answer, *launches, want)
			}
		})
	}
}

func TestUnknownNodeNameMeansNotNow(t *testing.T) {
	h, _ := counting(Allow(), nil)
	h.node = func(context.Context) (string, error) { return "", errors.New("the agent is down") }
	wantDelay(t, h.Review(t.Context(), plan), "the agent is down")
}
