// Package park holds long polls, and the connections of clients that will ask again,
// cheaply. net/http spends two goroutines and some 25 kB on each request that waits;
// a parked one has its connection and one small goroutine. Once answered, the
// connection goes back to the HTTP server.
package park

import (
	"context"
	"net"
	"sync"
)

// A Lot is a listener that also hands out the connections that leave it.
type Lot struct {
	net.Listener
	arrivals chan arrival
	open     context.Context
	close    func() error
}

type arrival struct {
	conn net.Conn
	err  error
}

// New takes over a listener.
func New(inner net.Listener) *Lot {
	open, shut := context.WithCancel(context.Background())
	l := &Lot{Listener: inner, arrivals: make(chan arrival), open: open}
	l.close = sync.OnceValue(func() error {
		shut()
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
	case <-l.open.Done():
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
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

// Close hangs up on dismissed clients, and leaves parked requests to those who hold them.
func (l *Lot) Close() error { return l.close() }
