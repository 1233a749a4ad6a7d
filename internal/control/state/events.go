package state

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/operation"
)

// keptEvents is how far back a stream can resume, at the least.
const keptEvents = 10_000

// An Event tells of a change that has been stored.
type Event struct {
	ID         int64
	Time       time.Time
	Type       string
	Operation  string
	Node       string
	Subcluster string
	State      operation.State
	Message    string
}

// An eventLog holds the latest events. It starts afresh with the process.
type eventLog struct {
	events []Event
	// floor is the ID up to which events are no longer known.
	floor   int64
	changed chan struct{}
}

// Emit sends an event, with an ID and the time, if the transaction is stored.
func (tx *Tx) Emit(ev Event) {
	tx.AfterCommit(func() {
		log := &tx.state.events
		ev.ID, ev.Time = tx.nextRevision(), time.Now()
		log.events = append(log.events, ev)
		if len(log.events) >= 2*keptEvents {
			log.floor = log.events[keptEvents-1].ID
			log.events = slices.Clone(log.events[keptEvents:])
		}
		close(log.changed)
		log.changed = make(chan struct{})
	})
}

// Events returns the events after an ID, waiting until there are some or ctx
// ends. If some have been lost, a reset event comes first.
func (s *State) Events(ctx context.Context, after int64) (events []Event) {
	s.Await(ctx, func(v *View) <-chan struct{} {
		log := &s.events
		if after > v.revision {
			after = 0 // from a server whose clock was ahead
		}
		if after < log.floor {
			events = append(events, Event{ID: log.floor, Time: time.Now(), Type: "reset"})
		}
		i, _ := slices.BinarySearchFunc(log.events, after+1, func(ev Event, id int64) int { return cmp.Compare(ev.ID, id) })
		events = append(events, log.events[i:]...)
		if len(events) > 0 {
			return nil
		}
		return log.changed
	})
	return events
}

// EventsBegin returns the ID after which the latest few events come, or all that are known if those are fewer.
func (s *State) EventsBegin(latest int) (after int64) {
	s.Read(func(v *View) {
		switch log := &s.events; {
		case latest == 0:
			after = v.revision
		case latest < len(log.events):
			after = log.events[len(log.events)-latest-1].ID
		default:
			after = log.floor
		}
	})
	return after
}
