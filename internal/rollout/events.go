package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

// keptEvents is how far back a stream can resume, at the least.
const keptEvents = 10_000

// An eventLog holds the latest events. It starts afresh with the process.
type eventLog struct {
	events []api.Event
	// floor is the ID up to which events are no longer known.
	floor   int64
	changed signal
}

func (e *Engine) emit(ev api.Event) {
	log := &e.events
	ev.ID, ev.Time = e.nextRevision(), time.Now()
	if log.events = append(log.events, ev); len(log.events) >= 2*keptEvents {
		log.floor = log.events[keptEvents-1].ID
		log.events = slices.Clone(log.events[keptEvents:])
	}
	log.changed.fire()
}

// Revision returns an ID after which all events are still to come.
func (e *Engine) Revision() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.clock
}

// Events returns the events after an ID, waiting until there are some or ctx
// ends. If some have been lost, a reset event comes first.
func (e *Engine) Events(ctx context.Context, after int64) []api.Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	log := &e.events
	if after > e.clock {
		after = 0 // from a server whose clock was ahead
	}
	e.waitUntil(ctx, &log.changed, func() bool {
		return after < log.floor || len(log.events) > 0 && log.events[len(log.events)-1].ID > after
	})
	var out []api.Event
	if after < log.floor {
		out = append(out, api.Event{ID: log.floor, Time: time.Now(), Type: "reset"})
	}
	i, _ := slices.BinarySearchFunc(log.events, after+1, func(ev api.Event, id int64) int { return cmp.Compare(ev.ID, id) })
	return append(out, log.events[i:]...)
}
