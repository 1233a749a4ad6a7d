package server

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

// A pollHolder takes a node's connection from net/http for as long as its poll waits. net/http
// keeps 10 kB of buffers and a deep stack for each request, which for 10,000 nodes is more than
// all that is known of them. The holder is also the listener by which the connection goes back.
type pollHolder struct {
	ctx      context.Context
	stop     func()
	next     http.Handler
	log      *slog.Logger
	returned chan net.Conn
}

func newPollHolder(ctx context.Context, next http.Handler, log *slog.Logger) *pollHolder {
	ctx, stop := context.WithCancel(ctx)
	return &pollHolder{ctx: ctx, stop: stop, next: next, log: log, returned: make(chan net.Conn)}
}

func (h *pollHolder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != api.WorkPath || r.ContentLength != 0 {
		h.next.ServeHTTP(w, r)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // the node has hung up
	}
	held, again := conn.(*heldConn)
	if !again {
		held = &heldConn{Conn: conn}
	}
	unread, _ := buffered.Peek(buffered.Reader.Buffered()) // it has that much
	held.ahead = append(bytes.Clone(unread), held.ahead...)
	ctx, hungUp := context.WithCancel(h.ctx)
	go h.hold(held, r.WithContext(ctx), hungUp)
}

// hold answers a poll, and gives its connection back when the next request begins.
func (h *pollHolder) hold(conn *heldConn, r *http.Request, hungUp func()) {
	defer hungUp()
	another := make(chan struct{})
	go func() {
		if conn.awaitRequest() != nil {
			hungUp()
			return
		}
		close(another)
	}()
	if answer := h.serve(r); answer != nil && answer.send(conn, r) == nil && !r.Close {
		select {
		case <-another:
			select {
			case h.returned <- conn:
				return
			case <-r.Context().Done():
			}
		case <-r.Context().Done():
		}
	}
	_ = conn.Close()
}

// serve returns nil if the handler panics, which as under net/http costs only the connection.
func (h *pollHolder) serve(r *http.Request) *heldAnswer {
	defer func() {
		if cause := recover(); cause != nil {
			h.log.Error("a poll has panicked", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	answer := &heldAnswer{header: http.Header{}}
	h.next.ServeHTTP(answer, r)
	return answer
}

// Accept returns a connection whose poll has been answered.
func (h *pollHolder) Accept() (net.Conn, error) {
	select {
	case conn := <-h.returned:
		return conn, nil
	case <-h.ctx.Done():
		return nil, http.ErrServerClosed
	}
}

// Close ends every poll.
func (h *pollHolder) Close() error {
	h.stop()
	return nil
}

func (*pollHolder) Addr() net.Addr { return &net.TCPAddr{} }

// A heldConn first gives back what was read ahead of net/http.
type heldConn struct {
	net.Conn
	ahead []byte
}

func (c *heldConn) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

// awaitRequest returns once the client has sent more, or with an error once it has hung up.
func (c *heldConn) awaitRequest() (err error) {
	if len(c.ahead) == 0 {
		c.ahead = make([]byte, 1)
		_, err = io.ReadFull(c.Conn, c.ahead)
	}
	return err
}

// A heldAnswer is the http.ResponseWriter of a held connection.
type heldAnswer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *heldAnswer) Header() http.Header { return a.header }

func (a *heldAnswer) WriteHeader(status int) { a.status = status }

// send writes the answer in one piece. From then on the client has idleTimeout to read it and to ask again.
func (a *heldAnswer) send(conn net.Conn, r *http.Request) error {
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: cmp.Or(a.status, http.StatusOK), Header: a.header, Close: r.Close,
		ContentLength: int64(a.Len()), Body: io.NopCloser(a),
	}
	var whole bytes.Buffer
	if err := cmp.Or(response.Write(&whole), conn.SetDeadline(time.Now().Add(idleTimeout))); err != nil {
		return err
	}
	_, err := whole.WriteTo(conn)
	return cmp.Or(err, conn.SetWriteDeadline(time.Time{}))
}
