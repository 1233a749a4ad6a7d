// Package proptest runs property tests from a fixed seed, so that a failure
// can be repeated. Pass -rapid.seed or -rapid.checks to explore further.
package proptest

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// rapid takes its seed only from a flag, where zero means random.
var seed = sync.OnceValue(func() error {
	f := flag.Lookup("rapid.seed")
	if f.Value.String() != "0" {
		return nil
	}
	return f.Value.Set("1")
})

// Check is rapid.Check with a fixed seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := seed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}
