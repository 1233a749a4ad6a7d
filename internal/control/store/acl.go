package store

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// secure gives a store that was made without a credential the ACL of ours.
//
// The head goes first: every write sets it, so a leader with no credential adds
// nothing from then on. The root goes last, so that work cut short is taken up again.
func (s *session) secure() error {
	if s.credential == "" {
		return nil
	}
	var acl []zk.ACL
	err := s.do(func() (err error) {
		acl, _, err = s.conn.GetACL(s.root)
		return err
	})
	if err != nil || !slices.ContainsFunc(acl, func(a zk.ACL) bool { return a.Scheme == "world" }) {
		return err
	}
	if _, err := s.setACL(s.root + headPath); err != nil {
		return err
	}
	for parents := []string{s.root}; len(parents) > 0; {
		if parents, err = s.secureChildren(parents); err != nil {
			return err
		}
	}
	_, err = s.setACL(s.root)
	return err
}

// secureChildren returns those of the children that have children in turn.
func (s *session) secureChildren(parents []string) (next []string, err error) {
	var mu sync.Mutex
	var znodes []string
	err = inParallel(parents, func(parent string) error {
		names, err := s.children(parent)
		mu.Lock()
		defer mu.Unlock()
		for _, name := range names {
			znodes = append(znodes, parent+"/"+name)
		}
		return unlessGone(err)
	})
	if err != nil {
		return nil, err
	}
	err = inParallel(znodes, func(znode string) error {
		stat, err := s.setACL(znode)
		if err == nil && stat.NumChildren > 0 {
			mu.Lock()
			defer mu.Unlock()
			next = append(next, znode)
		}
		return unlessGone(err)
	})
	return next, err
}

// unlessGone passes over a znode that another replica, or the end of a session, has removed.
func unlessGone(err error) error {
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

// setACL renews the lease, since a large store may take longer than one to close.
func (s *session) setACL(znode string) (stat *zk.Stat, err error) {
	err = s.do(func() (err error) {
		sent := time.Now()
		if stat, err = s.conn.SetACL(znode, s.acl, -1); err == nil {
			s.renew(sent)
		}
		return err
	})
	if errors.Is(err, zk.ErrNoAuth) {
		return nil, fmt.Errorf("the ACL of %s is another user's and cannot be set; back the store up and restore it to a new path", znode)
	}
	return stat, err
}
