package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/zkhosts"
)

// ErrLost marks the end of a ZooKeeper session, or of the lead. A new session may do better.
var ErrLost = errors.New("lost touch with ZooKeeper")

// A session is one ZooKeeper session. The library would go on to another unasked,
// and learns of an expiry only from a server, so we keep the time ourselves.
//
// It sets no watches: the library's code that renews them has a data race.
type session struct {
	*Ensemble
	conn *zk.Conn
	ctx  context.Context
	end  context.CancelCauseFunc

	mu sync.Mutex
	// lease is the earliest that ZooKeeper can expire the session.
	lease time.Time
	// trouble is the library's latest complaint since then.
	trouble string
}

func (e *Ensemble) connect(ctx context.Context) (*session, error) {
	s := &session{Ensemble: e, lease: time.Now().Add(e.timeout)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	var err error
	s.conn, _, err = zk.Connect(e.servers, e.timeout, zk.WithLogger(s), zk.WithLogInfo(false), zk.WithHostProvider(&zkhosts.Ring{}),
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) { return e.dial(network, address) }),
		zk.WithEventCallback(func(ev zk.Event) {
			if ev.State == zk.StateExpired {
				s.end(fmt.Errorf("%w: the session expired", ErrLost))
			}
		}))
	if err != nil {
		s.end(err)
		return nil, err
	}
	go func() {
		// Closing is also what ends the library's calls, which take no context.
		defer s.conn.Close()
		for s.err() == nil {
			s.pause()
		}
	}()
	if e.credential != "" {
		if err := s.do(func() error { return s.conn.AddAuth("digest", []byte(e.credential)) }); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

// Printf takes the library's log, which never holds the credential.
func (s *session) Printf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble = "; " + fmt.Sprintf(format, args...)
}

// err returns why the session is over, if it is. It reads the clock, so it is
// right from the moment that a paused process wakes.
func (s *session) err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().After(s.lease) {
		s.end(fmt.Errorf("%w: no answer for %s%s", ErrLost, s.timeout, s.trouble))
	}
	return context.Cause(s.ctx)
}

// renew notes that ZooKeeper's own leader has answered a request that left at a time.
func (s *session) renew(sent time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lease := sent.Add(s.timeout); lease.After(s.lease) {
		s.lease, s.trouble = lease, ""
	}
}

func (s *session) pause() { backoff.Sleep(s.ctx, s.timeout/20, nil) }

var errClosed = errors.New("the store is closed")

func (s *session) close() {
	s.end(errClosed)
	s.conn.Close()
}

// do repeats a call until ZooKeeper answers it or the session ends. A server
// that sheds load or is at fault ends the session, and the next may do better.
func (s *session) do(call func() error) error {
	for {
		if err := s.err(); err != nil {
			return err
		}
		switch err := call(); {
		case err == nil || slices.Contains(verdicts, err):
			return err
		case !unanswered(err):
			s.end(fmt.Errorf("%w: it turned a request down: %w", ErrLost, err))
		}
		s.pause()
	}
}

// verdicts are the errors that speak of the znodes or of our rights, and not of the server's health.
var verdicts = []error{zk.ErrNoNode, zk.ErrNodeExists, zk.ErrNotEmpty, zk.ErrBadVersion, zk.ErrNoAuth, zk.ErrAuthFailed,
	zk.ErrInvalidACL, zk.ErrInvalidPath, zk.ErrNoChildrenForEphemerals}

func unanswered(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc(
		[]error{zk.ErrConnectionClosed, zk.ErrNoServer, zk.ErrClosing, zk.ErrSessionMoved, zk.ErrSessionExpired, io.EOF},
		func(e error) bool { return errors.Is(err, e) })
}

// get returns a znode's data, which is never nil.
func (s *session) get(path string) (data []byte, stat *zk.Stat, err error) {
	err = s.do(func() (err error) {
		data, stat, err = s.conn.Get(path)
		return err
	})
	if data == nil {
		data = []byte{}
	}
	return data, stat, err
}

// getLatest is get from a server that has first caught up with the others.
func (s *session) getLatest(path string) ([]byte, *zk.Stat, error) {
	err := s.do(func() error {
		sent := time.Now()
		_, err := s.conn.Sync(s.root)
		if err == nil {
			s.renew(sent)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return s.get(path)
}

func (s *session) children(path string) (names []string, err error) {
	err = s.do(func() (err error) {
		names, _, err = s.conn.Children(path)
		return err
	})
	return names, err
}
