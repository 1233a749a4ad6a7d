package gate

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
)

// spawn leaves a connection to address open in the gate and in a child of it,
// so that the other end sees the end of the stream once both have died.
func spawn(address string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		panic(err)
	}
	f, err := conn.(*net.TCPConn).File()
	if err != nil {
		panic(err)
	}
	child := exec.Command(self(), "act", "never serve")
	child.Stdout = f
	if err := child.Start(); err != nil {
		panic(err)
	}
	if _, err := conn.Write([]byte{1}); err != nil {
		panic(err)
	}
}

// A witness is the other end of spawn's connection.
type witness struct {
	t        *testing.T
	listener *net.TCPListener
	conn     net.Conn
}

func newWitness(t *testing.T) *witness {
	if runtime.GOOS != "linux" && runtime.GOOS != "freebsd" {
		t.Skip("needs process groups and a signal for the parent's death")
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return &witness{t: t, listener: l}
}

func (w *witness) address() string { return w.listener.Addr().String() }

func (w *witness) seesBothStart() {
	w.t.Helper()
	deadline := time.Now().Add(time.Minute)
	err := w.listener.SetDeadline(deadline)
	if err == nil {
		w.conn, err = w.listener.Accept()
	}
	if err == nil {
		err = w.conn.SetDeadline(deadline)
	}
	if err == nil {
		_, err = w.conn.Read(make([]byte, 1))
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *witness) seesBothEnd() {
	w.t.Helper()
	defer w.conn.Close()
	if _, err := io.ReadAll(w.conn); err != nil {
		w.t.Fatalf("the gate or its child lives on: %v", err)
	}
}

func TestNothingOutlivesAnAnswer(t *testing.T) {
	w, temp := newWitness(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	if err := review(t, config("spawn and allow", w.address())); err != nil {
		t.Fatal(err)
	}
	w.seesBothStart()
	w.seesBothEnd()
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestNothingOutlivesACancelledReview(t *testing.T) {
	w := newWitness(t)
	g, err := New(config("spawn and hang", w.address()))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- g.Review(ctx, plan) }()
	w.seesBothStart()
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	w.seesBothEnd()
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	w := newWitness(t)
	t.Setenv("TMPDIR", t.TempDir())
	host := exec.CommandContext(t.Context(), self(), "act", "host", "spawn and hang", w.address())
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	w.seesBothStart()
	if err := host.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = host.Wait() // it was killed
	w.seesBothEnd()
}
