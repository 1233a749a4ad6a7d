package store_test

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

// A fate is what a link does with a transaction.
type fate int

const (
	delivered fate = iota
	requestLost
	answerLost
	// throttled is the answer of a server that sheds load.
	throttled
)

// A link stands between a writer and the test's ZooKeeper.
type link struct {
	listener net.Listener

	mu sync.Mutex
	// decide is asked about each transaction, and holds it up for as long as it takes.
	decide func() fate
	// reading is told of every other request, and holds that up too.
	reading func(request []byte)
}

// through returns the same place by way of a link.
func through(t *testing.T, zoo zktest.Ensemble, c store.ZooKeeper) (store.ZooKeeper, *link) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &link{listener: listener}
	t.Cleanup(l.cutOff)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(client, zoo[0].Address)
		}
	}()
	c.URL = strings.Replace(c.URL, zoo[0].Address, listener.Addr().String(), 1)
	return c, l
}

func (l *link) set(decide func() fate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.decide = decide
}

func (l *link) onRead(reading func(request []byte)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reading = reading
}

func (l *link) note(request []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reading != nil {
		l.reading(request)
	}
}

func (l *link) cutOff() { _ = l.listener.Close() }

func (l *link) next() fate {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.decide == nil {
		return delivered
	}
	return l.decide()
}

func (l *link) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer client.Close()
		_, _ = io.Copy(client, server)
	}()
	// A request is its length, an ID and an opcode. The greeting has zeros in those places.
	const multi = 14
	for {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(client, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(client, frame[4:]); err != nil {
			return
		}
		what := delivered
		if binary.BigEndian.Uint32(frame[4:]) != 0 && binary.BigEndian.Uint32(frame[8:]) == multi {
			what = l.next()
		} else {
			l.note(frame)
		}
		switch what {
		case throttled:
			// An answer is its length, the request's ID, a transaction's ID and an error code.
			_, _ = client.Write(slices.Concat([]byte{0, 0, 0, 16}, frame[4:8], make([]byte, 8), []byte{0xff, 0xff, 0xff, 0x81}))
		case delivered:
			_, _ = server.Write(frame)
		case requestLost:
			return
		case answerLost:
			_ = client.Close()
			_, _ = server.Write(frame)
			<-ended // at the server's next word
			return
		}
	}
}
