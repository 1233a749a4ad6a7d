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
)

// An intake lets connections in no faster than they are dealt with. After a
// failover a fleet may come quicker than that, and a connection waits at a fraction
// of the cost outside net/http. A client that is slow or silent holds nobody up.
type intake struct {
	net.Listener
	swamped func() bool
}

func (in intake) Accept() (net.Conn, error) {
	conn, err := in.Listener.Accept()
	for began := time.Now(); err == nil && in.swamped() && time.Since(began) < maxIntakeWait; {
		time.Sleep(time.Millisecond)
	}
	return conn, err
}

func coresSwamped() bool {
	waiting := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(waiting)
	return int(waiting[0].Value.Uint64()) > backlogPerCore*runtime.GOMAXPROCS(0)
}
