package api

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestEachNodeHasItsOwnTurnInEverySpread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const spread = 10 * time.Second
		epoch, moments := time.Now(), map[time.Duration]bool{}
		for _, phase := range []float64{0.1, 0.5, 0.9} {
			r := &replicas{phase: phase}
			r.spread.Store(int64(spread))
			began := time.Now()
			r.awaitTurn(t.Context())
			first := time.Now()
			r.awaitTurn(t.Context())
			if first.Sub(began) > spread || time.Since(first) != spread {
				t.Errorf("at phase %v the turns came after %s and %s", phase, first.Sub(began), time.Since(first))
			}
			moments[first.Sub(epoch)%spread] = true
		}
		if len(moments) != 3 {
			t.Errorf("three nodes have the turns %v", moments)
		}
	})
}
