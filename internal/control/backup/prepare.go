package backup

import (
	"log/slog"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/store"
)

// Restored is a backup that has been made safe to serve from.
type Restored struct {
	// Records are for one commit, in which a later write to a record overrules an earlier one.
	Records []store.Record
	Nodes   int
	// Unfinished are the operations that go on when the freeze is lifted.
	Unfinished []string
	// Withdrawn are the nodes whose grants were called off.
	Withdrawn []string
}

// Prepare checks a backup's records as a server would, and sees to it that they
// restart no agent until an operator has looked. The fleet has moved on since,
// and a node remembers only its last few grants, so an old one would run again.
// A grant that is called off still lets a node finish or undo a change under way.
func (b Backup) Prepare() (r Restored, err error) {
	draft := &draftStore{slices.Clone(b.Records)}
	s, err := state.Open(state.Config{Store: draft, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return r, err
	}
	err = s.Update(func(tx *state.Tx) error {
		if !tx.Freeze().Frozen {
			reason := "restored from a backup of " + b.Taken.UTC().Format(time.RFC3339)
			tx.SetFreeze(state.Freeze{Frozen: true, By: "restore", Reason: reason, Since: time.Now()})
		}
		r.Nodes = tx.NodeCount()
		for _, op := range tx.Unfinished() {
			r.Unfinished = append(r.Unfinished, op.ID)
		}
		for _, n := range tx.GrantHolders() {
			if n.Grant.CalledOff() {
				continue
			}
			if err := tx.Requeue(n.Name); err != nil {
				return err
			}
			r.Withdrawn = append(r.Withdrawn, n.Name)
		}
		return nil
	})
	r.Records = draft.records
	return r, err
}

// A draftStore adds what is written to the end of what it was loaded with.
type draftStore struct{ records []store.Record }

func (d *draftStore) Load() ([]store.Record, error) { return d.records, nil }
func (d *draftStore) Close() error                  { return nil }

func (d *draftStore) Commit(writes []store.Record) error {
	d.records = append(d.records, writes...)
	return nil
}
