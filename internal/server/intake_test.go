package server

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A crowd always has another connection.
type crowd struct{ net.Listener }

func (crowd) Accept() (net.Conn, error) { return new(net.TCPConn), nil }

func TestConnectionsWaitWhileTheServerIsSwampedButNotForEver(t *testing.T) {
	for busy, want := range map[time.Duration]time.Duration{0: 0, 5 * time.Millisecond: 5 * time.Millisecond, time.Hour: maxIntakeWait} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			in := intake{Listener: crowd{}, swamped: func() bool { return time.Since(began) < busy }}
			conn, err := in.Accept()
			if waited := time.Since(began); conn == nil || err != nil || waited != want {
				t.Errorf("busy for %s: got %v, %v after %s", busy, conn, err, waited)
			}
		})
	}
}

func TestABacklogThatWaitingDoesNotCureHoldsACrowdUpOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var swamped bool
		in := intake{Listener: crowd{}, swamped: func() bool { return swamped }}
		for _, spell := range []struct {
			swamped bool
			want    time.Duration
		}{{true, time.Second}, {true, 0}, {false, 0}, {true, time.Second}} {
			swamped = spell.swamped
			began := time.Now()
			for range 10_000 {
				if _, err := in.Accept(); err != nil {
					t.Fatal(err)
				}
			}
			if waited := time.Since(began); waited != spell.want {
				t.Errorf("%+v: the last connection waited %s", spell, waited)
			}
		}
	})
}

func TestGoroutinesThatWaitToRunSwampTheCores(t *testing.T) {
	var done atomic.Bool
	var running sync.WaitGroup
	for range 4 * backlogPerCore * runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for !done.Load() {
				runtime.Gosched()
			}
		})
	}
	if !coresSwamped() {
		t.Error("they went unnoticed")
	}
	done.Store(true)
	running.Wait()
}
