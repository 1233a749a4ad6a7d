package restart

import (
	"context"
	"errors"
	"time"
)

// Mesos 1.11 can deadlock if two connections reach it just as it opens its port:
// libprocess's first on_accept takes its own lock a second time. So a starting
// agent is probed slowly, and one that hangs all the same is started again.
const (
	portPoll  = 100 * time.Millisecond
	hungAfter = 10 * time.Second
)

var errHung = errors.New("the agent hung as it opened its port")

// A probe remembers what the agent's present process has answered.
type probe struct {
	answered    bool
	silentSince time.Time
}

// health is Agent.Health, but reports Silent only for a process that has been
// so for long and has never been heard. Any other may be in its recovery.
func (r *run) health(ctx context.Context) Health {
	r.extendHold()
	health := r.Agent.Health(ctx)
	if health != Silent {
		r.probe = probe{answered: health != Down}
		return health
	}
	if r.probe.silentSince.IsZero() {
		r.probe.silentSince = time.Now()
	}
	if r.probe.answered || time.Since(r.probe.silentSince) < hungAfter {
		return Recovering
	}
	return Silent
}
