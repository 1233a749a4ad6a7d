// Package park holds long polls cheaply. net/http spends two goroutines and some
// 25 kB on each request that waits; a parked one has its connection and one small
// goroutine. Once answered, the connection goes back to the HTTP server.
package park

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const writeTimeout = 10 * time.Second

// A Lot is a listener that also hands out the connections that leave it.
type Lot struct {
	net.Listener
	arrivals chan arrival
	closed   chan struct{}
	close    func() error
}

type arrival struct {
	conn net.Conn
	err  error
}

// New takes over a listener.
func New(inner net.Listener) *Lot {
	l := &Lot{Listener: inner, arrivals: make(chan arrival), closed: make(chan struct{})}
	l.close = sync.OnceValue(func() error {
		close(l.closed)
		return inner.Close()
	})
	go func() {
		for l.pass(inner.Accept()) {
		}
	}()
	return l
}

// pass gives a connection to the server, and reports whether that still serves.
func (l *Lot) pass(conn net.Conn, err error) bool {
	select {
	case l.arrivals <- arrival{conn, err}:
		return true
	case <-l.closed:
		if conn != nil {
			_ = conn.Close()
		}
		return false
	}
}

// Accept returns a new connection, or one whose parked request has been answered.
func (l *Lot) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close leaves parked requests to those who hold them.
func (l *Lot) Close() error { return l.close() }

// A Spot is a parked request. It must end in Answer or Drop.
type Spot struct {
	lot  *Lot
	conn net.Conn
}

// Park takes a request with no body out of net/http's hands, after which its
// handler should return. It returns nil for one that has to wait the usual way.
func (l *Lot) Park(w http.ResponseWriter, r *http.Request) *Spot {
	if l == nil || r.Proto != "HTTP/1.1" || r.Method != http.MethodGet || r.ContentLength != 0 || r.Close {
		return nil
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil
	}
	if buffered.Reader.Buffered() > 0 {
		_ = conn.Close() // a pipelined request, which no client of ours sends
	}
	return &Spot{l, conn}
}

// Wake has Wait ask again. It never blocks, and must not be called after Answer.
func (s *Spot) Wake() { _ = s.conn.SetReadDeadline(time.Unix(1, 0)) }

// Wait returns at the deadline, or when ready says so after a Wake. It reports
// whether the client is still there.
func (s *Spot) Wait(deadline time.Time, ready func() bool) bool {
	for b := make([]byte, 1); ; {
		// The deadline is set first, so that no Wake is lost.
		if s.conn.SetReadDeadline(deadline) != nil {
			return false
		}
		if ready() || !time.Now().Before(deadline) {
			return true
		}
		if _, err := s.conn.Read(b); !errors.Is(err, os.ErrDeadlineExceeded) {
			return false
		}
	}
}

// Answer sends JSON with status 200.
func (s *Spot) Answer(body []byte) {
	var reply bytes.Buffer
	fmt.Fprintf(&reply, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // or else the write fails
	if _, err := reply.WriteTo(s.conn); err != nil || s.conn.SetDeadline(time.Time{}) != nil {
		s.Drop()
		return
	}
	s.lot.pass(s.conn, nil)
}

// Drop hangs up.
func (s *Spot) Drop() { _ = s.conn.Close() }
