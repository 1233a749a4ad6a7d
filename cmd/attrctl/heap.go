package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/attrctl/attrctl/internal/backoff"
)

// restrainHeap lets the heap double between collections, as Go does, only while it
// is small. Most of a large one is the fleet, which lives on, so that grows by
// less, and in the end by a quarter. GOGC in the environment overrules this.
func restrainHeap(ctx context.Context) {
	const small = 280 << 20
	percent, live := 100, []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ; os.Getenv("GOGC") == "" && ctx.Err() == nil; backoff.Sleep(ctx, 250*time.Millisecond, nil) {
		metrics.Read(live)
		// Setting it stops the world, so it moves in steps.
		if next := int(min(max(100*small/(live[0].Value.Uint64()+1), 125), 200)-100) / 5 * 5; next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
