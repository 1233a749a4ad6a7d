package e2e

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"
)

// chance returns one of the random streams of ATTRCTL_SEED, which is 1 if unset.
func chance(t testing.TB, stream uint64) *rand.Rand {
	t.Helper()
	seed := uint64(1)
	if text := os.Getenv("ATTRCTL_SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		check(t, err)
	}
	return rand.New(rand.NewPCG(seed, stream))
}

func randomDelay(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}
