package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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
