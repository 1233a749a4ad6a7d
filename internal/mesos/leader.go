package mesos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	attempts   = 4
	retryPause = 150 * time.Millisecond
)

var errPassword = errors.New("the address holds a password; put it in a credential file")

// leader sends requests to whichever master leads.
type leader struct {
	conn
	// guess returns a master to try when none is known to lead.
	guess   func(ctx context.Context) (*url.URL, error)
	current atomic.Pointer[url.URL]
	// spares counts the addresses after the first. Each adds an attempt.
	spares int

	requests, unanswered, denied atomic.Uint64
}

// Traffic counts the requests made so far, those that no leader answered, and
// those refused for the credential or by the ACLs. Probes are left out.
func (l *leader) Traffic() (requests, unanswered, denied uint64) {
	return l.requests.Load(), l.unanswered.Load(), l.denied.Load()
}

func (l *leader) count(ctx context.Context, err error) {
	if ctx.Value(probing{}) != nil || ctx.Err() != nil {
		return
	}
	l.requests.Add(1)
	var status *statusError
	switch {
	case err == nil:
	case !errors.As(err, &status) || status.code >= 500 || status.code == http.StatusNotFound || status.code == http.StatusTemporaryRedirect:
		l.unanswered.Add(1)
	case status.code == http.StatusUnauthorized || status.code == http.StatusForbidden:
		l.denied.Add(1)
	}
}

// roundRobin returns a guess that takes comma-separated URLs in turn.
func roundRobin(list string) (func(context.Context) (*url.URL, error), error) {
	// A password may hold a comma, and then no one part looks like a secret.
	if strings.Contains(list, "@") {
		return nil, errPassword
	}
	var urls []*url.URL
	for text := range strings.SplitSeq(list, ",") {
		u, err := parseURL(text)
		if err != nil {
			return nil, err
		}
		urls = append(urls, u)
	}
	var next atomic.Uint64
	return func(ctx context.Context) (*url.URL, error) {
		return urls[(next.Add(1)-1)%uint64(len(urls))], ctx.Err()
	}, nil
}

func parseURL(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		return nil, errPassword
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("%q is not an http:// or https:// address", text)
	}
	u.Path = strings.TrimSuffix(u.Path, "/")
	return u, nil
}

// send makes a request of the leader, and returns the whole reply.
func (l *leader) send(ctx context.Context, path string, body []byte, idempotent bool) (reply []byte, err error) {
	err = l.try(ctx, idempotent, func(base string) (err error) {
		reply, err = l.exchange(ctx, base+path, body)
		return err
	})
	return reply, err
}

// try makes a request of each master that may lead, until one answers as the leader.
// A request that may have arrived is repeated only if it is idempotent.
func (l *leader) try(ctx context.Context, idempotent bool, request func(base string) error) (err error) {
	defer func() { l.count(ctx, err) }()
	var pause time.Duration
	for attempt := range attempts + l.spares {
		if backoff.Sleep(ctx, pause, nil); ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		pause = time.Duration(max(0, attempt-l.spares)) * retryPause

		base := l.current.Load()
		if base == nil {
			if base, err = l.guess(ctx); err != nil {
				return fmt.Errorf("find the leading master: %w", err)
			}
		}
		if err = request(base.String()); err == nil {
			l.current.Store(base)
			return nil
		}
		var status *statusError
		answered := errors.As(err, &status)
		switch {
		case answered && status.code == http.StatusTemporaryRedirect:
			// A standby's Location has no scheme.
			if to, err := url.Parse(status.location); err == nil && to.Host != "" {
				l.current.Store(&url.URL{Scheme: base.Scheme, Host: to.Host})
				if to.Host != base.Host {
					pause = 0
				}
			}
		case answered && status.code != http.StatusNotFound && status.code != http.StatusServiceUnavailable:
			return err
		default: // a master that is gone, or starting
			// Another call may have found the leader meanwhile.
			l.current.CompareAndSwap(base, nil)
			if !idempotent && mayHaveArrived(err) {
				return err
			}
		}
	}
	return fmt.Errorf("no master leads: %w", err)
}

// mayHaveArrived is true even of a 503, which can be a proxy's word for a lost reply.
func mayHaveArrived(err error) bool {
	var status *statusError
	if errors.As(err, &status) {
		return status.code != http.StatusNotFound
	}
	var op *net.OpError
	return !errors.As(err, &op) || op.Op != "dial"
}
