package rollout

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/store"
)

// Restored is a backup that has been made safe to serve from.
type Restored struct {
	Records []store.Record
	Nodes   int
	// Unfinished are the operations that go on when the freeze is lifted.
	Unfinished []string
	// Withdrawn are the nodes whose grants were called off.
	Withdrawn []string
}

// Restore checks a backup's records as a server would, and sees to it that they
// restart no agent until an operator has looked. The fleet has moved on since,
// and a node remembers only its last few grants, so an old one would run again.
// A withdrawn grant still lets a node finish or undo a change that is under way.
func Restore(records []store.Record, taken time.Time) (Restored, error) {
	draft := draftStore{}
	_ = draft.Commit(records) // it cannot fail
	e, err := New(Config{Store: draft, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return Restored{}, err
	}
	r := Restored{Nodes: len(e.nodes)}
	meta := e.meta
	if !meta.Freeze.Frozen {
		meta.Freeze = api.Freeze{Frozen: true, By: "restore", Reason: "restored from a backup of " + taken.UTC().Format(time.RFC3339), Since: time.Now()}
	}
	writes := []write{e.putMeta(meta)}
	for _, name := range slices.Sorted(maps.Keys(e.nodes)) {
		if n := e.nodes[name]; n.granted() && !n.Grant.Withdrawn {
			writes = append(writes, e.editGrant(n, func(g *grant) { g.Withdrawn, g.Requeue = true, true }))
			r.Withdrawn = append(r.Withdrawn, name)
		}
	}
	for _, op := range e.history {
		if !op.State.Ended() {
			r.Unfinished = append(r.Unfinished, op.ID)
		}
	}
	if err := e.commit(writes...); err != nil {
		return Restored{}, err
	}
	r.Records, err = draft.Load()
	return r, err
}

// A draftStore is in memory, by kind and name.
type draftStore map[[2]string]store.Record

func (d draftStore) Load() ([]store.Record, error) { return slices.Collect(maps.Values(d)), nil }
func (d draftStore) Close() error                  { return nil }

func (d draftStore) Commit(writes []store.Record) error {
	for _, w := range writes {
		if key := [2]string{w.Kind, w.Name}; w.Value == nil {
			delete(d, key)
		} else {
			d[key] = w
		}
	}
	return nil
}
