package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/store"
)

// A Place is a store that no server is using: the one in ZooKeeper if that has a URL, or else the file.
type Place struct {
	File      string
	ZooKeeper store.ZooKeeper
}

func (p Place) String() string {
	if p.ZooKeeper.URL != "" {
		return p.ZooKeeper.URL
	}
	return p.File
}

// open holds the store as a server would, so that none starts on it meanwhile.
func (p Place) open(ctx context.Context) (store.Store, error) {
	if p.ZooKeeper.URL == "" {
		return store.OpenBolt(p.File)
	}
	ensemble, err := store.NewEnsemble(p.ZooKeeper)
	if err != nil {
		return nil, err
	}
	return ensemble.Lead(ctx, "", func(l store.Leader) error {
		switch {
		case l.URL != "":
			return fmt.Errorf("the replica at %s leads; stop every replica first, and if one was killed, wait for its session to expire", l.URL)
		case l.Term != "":
			return errors.New("another backup or restore holds the store; try again once it has ended")
		}
		return nil
	})
}

// checkExists keeps a mistyped path from becoming an empty store.
func (p Place) checkExists(ctx context.Context) error {
	if p.ZooKeeper.URL == "" {
		if _, err := os.Stat(p.File); err != nil {
			return fmt.Errorf("there is no embedded store: %w", err)
		}
		return nil
	}
	ensemble, err := store.NewEnsemble(p.ZooKeeper)
	if err != nil {
		return err
	}
	if there, err := ensemble.Exists(ctx); there || err != nil {
		return err
	}
	return fmt.Errorf("there is no store at %s; check its path", p)
}

// Take returns the file for what the place holds.
func (p Place) Take(ctx context.Context) ([]byte, error) {
	if err := p.checkExists(ctx); err != nil {
		return nil, err
	}
	s, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return Take(s)
}

// Restore puts a backup in the place in one commit, with the fleet frozen. Only
// with replace does it touch a store that holds anything.
func (p Place) Restore(ctx context.Context, b Backup, replace bool) (Restored, error) {
	restored, err := b.Prepare()
	if err != nil {
		return restored, fmt.Errorf("read the backup's records: %w", err)
	}
	if p.ZooKeeper.URL == "" {
		if err := os.MkdirAll(filepath.Dir(p.File), 0o700); err != nil {
			return restored, fmt.Errorf("make data directory: %w", err)
		}
	}
	s, err := p.open(ctx)
	if err != nil {
		return restored, err
	}
	defer s.Close()
	old, err := s.Load()
	if err != nil {
		return restored, err
	}
	if len(old) > 0 && !replace {
		return restored, fmt.Errorf("%s holds %d records already; back them up if they matter, and pass --replace to discard them", p, len(old))
	}
	for i := range old {
		old[i].Value = nil
	}
	return restored, s.Commit(append(old, restored.Records...))
}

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
	err = s.Write(func(tx *state.Tx) {
		if !tx.Freeze().Frozen {
			reason := "restored from a backup of " + b.Taken.UTC().Format(time.RFC3339)
			tx.SetFreeze(state.Freeze{Frozen: true, By: "restore", Reason: reason, Since: time.Now()})
		}
		tx.MarkSurgesRestored()
		r.Nodes = tx.NodeCount()
		for _, op := range tx.Unfinished() {
			r.Unfinished = append(r.Unfinished, op.ID)
		}
		for _, n := range tx.GrantHolders() {
			if !n.Grant.CalledOff() {
				tx.Requeue(n.Name)
				r.Withdrawn = append(r.Withdrawn, n.Name)
			}
		}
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
