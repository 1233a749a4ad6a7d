package park

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

const (
	writeTimeout = 10 * time.Second
	// repeatWait is how soon a client that means to ask again does so.
	repeatWait = 2 * time.Second
)

// A Spot is a parked request. It must end in Dismiss, Leave or Drop.
type Spot struct {
	lot                *Lot
	conn               net.Conn
	uri, authorization string
	// unread is the start of the next request.
	unread []byte
}

func parkable(r *http.Request) bool {
	return r.Proto == "HTTP/1.1" && r.Method == http.MethodGet && r.ContentLength == 0 && !r.Close
}

// Park takes a request with no body out of net/http's hands, after which its
// handler should return. It returns nil for one that has to wait the usual way.
func (l *Lot) Park(w http.ResponseWriter, r *http.Request) *Spot {
	if l == nil || !parkable(r) {
		return nil
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil
	}
	if buffered.Reader.Buffered() > 0 {
		_ = conn.Close() // a pipelined request, which no client of ours sends
	}
	if back, ok := conn.(*returned); ok && len(back.unread) == 0 {
		conn = back.Conn
	}
	return &Spot{lot: l, conn: conn, uri: r.RequestURI, authorization: r.Header.Get("Authorization")}
}

// Wake has Wait ask again. It never blocks, and must not be called from Answer on.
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

// Answer sends JSON with status 200. If it cannot, what follows finds the client gone.
func (s *Spot) Answer(body []byte) {
	s.send(fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
}

func (s *Spot) send(answer []byte) {
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // or else the write fails
	if _, err := s.conn.Write(answer); err != nil {
		s.Drop()
	}
}

// Repeated reports whether the client's next request is the same again, with the
// same credential. If so it is parked in turn, and has cost net/http nothing.
func (s *Spot) Repeated() bool {
	next := make([]byte, 512)
	_ = s.conn.SetReadDeadline(time.Now().Add(repeatWait)) // or else the read fails
	n, _ := s.conn.Read(next)                              // net/http meets any lasting error again
	s.unread = next[:n]
	text := bufio.NewReaderSize(bytes.NewReader(s.unread), len(next))
	r, err := http.ReadRequest(text)
	if err != nil || text.Buffered() > 0 || !parkable(r) || r.RequestURI != s.uri || r.Header.Get("Authorization") != s.authorization {
		return false
	}
	s.unread = nil
	return true
}

// Dismiss answers a client that will ask again in a while, and keeps its
// connection parked until it does, for as long as idle. It returns at once.
func (s *Spot) Dismiss(status int, header http.Header, body []byte, idle time.Duration) {
	var text bytes.Buffer
	answer := http.Response{StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Header: header, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body))}
	_ = answer.Write(&text) // from memory to memory
	s.send(text.Bytes())
	go func() {
		s.unread = make([]byte, 1)
		_ = s.conn.SetReadDeadline(time.Now().Add(idle)) // or else the read fails
		stop := context.AfterFunc(s.lot.open, s.Drop)
		if _, err := io.ReadFull(s.conn, s.unread); stop() && err == nil {
			s.Leave()
		} else {
			s.Drop()
		}
	}()
}

// Leave gives the connection back to the HTTP server.
func (s *Spot) Leave() {
	if s.conn.SetDeadline(time.Time{}) == nil {
		s.lot.pass(&returned{s.conn, s.unread}, nil)
	}
}

// A returned connection starts with what was read from it while it was parked.
type returned struct {
	net.Conn
	unread []byte
}

func (c *returned) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// Drop hangs up.
func (s *Spot) Drop() { _ = s.conn.Close() }
