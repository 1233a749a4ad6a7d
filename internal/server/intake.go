package server

import (
	"net"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// backlogPerCore is how many goroutines may wait to run while more are started.
	backlogPerCore = 16
	// maxIntakeWait is for each connection, so that even a swamped server lets some in.
	maxIntakeWait = 20 * time.Millisecond
	// maxVainWaits is how many connections in a row may wait that long. A backlog that
	// outlasts them has another cause, and more waiting would only cut nodes off.
	maxVainWaits = 50
)

// An intake lets connections in no faster than they are dealt with. After a
// failover a fleet may come quicker than that, and a connection waits at a fraction
// of the cost outside net/http. A client that is slow or silent holds nobody up.
type intake struct {
	net.Listener
	swamped   func() bool
	vainWaits int
}

// Accept is for one goroutine, as net/http calls it.
func (in *intake) Accept() (net.Conn, error) {
	conn, err := in.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for began := time.Now(); in.swamped(); time.Sleep(time.Millisecond) {
		if in.vainWaits >= maxVainWaits || time.Since(began) >= maxIntakeWait {
			in.vainWaits++
			return conn, nil
		}
	}
	in.vainWaits = 0
	return conn, nil
}

func coresSwamped() bool {
	waiting := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(waiting)
	return int(waiting[0].Value.Uint64()) > backlogPerCore*runtime.GOMAXPROCS(0)
}
