package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"
)

// Exists reports whether there is a store at the path. Lead would make one.
func (e *Ensemble) Exists(ctx context.Context) (there bool, err error) {
	s, err := e.connect(ctx)
	if err == nil {
		defer s.close()
		_, _, err = s.getLatest(s.root + headPath)
	}
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return false, e.explain(err)
	}
	return err == nil, nil
}

// prepare makes an empty store, if there is none.
func (s *session) prepare() error {
	if _, _, err := s.getLatest(s.root + headPath); !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	for i, c := range s.root + "/" {
		if c != '/' || i == 0 {
			continue
		}
		// The folders above ours are not ours to close.
		err := s.do(func() error {
			there, _, err := s.conn.Exists(s.root[:i])
			if err == nil && !there {
				_, err = s.conn.Create(s.root[:i], nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
			}
			return err
		})
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
	names, err := s.children(s.root)
	switch {
	case err != nil:
		return err
	case slices.Contains(names, headPath[1:]): // another replica was quicker
		return nil
	case len(names) > 0:
		return fmt.Errorf("the path holds %q and is not an attrctl store; give attrctl a path of its own", names[0])
	}
	err = s.do(func() (err error) {
		if s.credential != "" {
			_, err = s.conn.SetACL(s.root, s.acl, -1)
		}
		if err == nil {
			_, err = s.conn.Multi(s.create(s.root+headPath, encode(head{Version: layoutVersion})), s.create(s.root+recordsPath, nil))
		}
		return err
	})
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}
