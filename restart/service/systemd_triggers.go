package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

// startedBy are the properties that list the units which start a unit unasked:
// sockets, paths and timers, and those that have Upholds= on it.
var startedBy = []string{"TriggeredBy", "UpheldBy"}

// deferStarts has every start of the unit wait until the lock is released, which
// our death does too. To stop the triggers instead would close a socket under the
// executors that use it, and would leave them stopped if we died.
//
// The lock is shared, since a host may have several agents.
func (s *Systemd) deferStarts(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return backoff.Until(ctx, statePoll, s.swap.TryRLock)
}

// checkTriggers refuses a unit that could be started with its files half swapped.
func (s *Systemd) checkTriggers(ctx context.Context, u systemctl.Properties) ([]Obstacle, error) {
	if u.AwaitsSwap() {
		return nil, nil
	}
	triggers, err := systemctl.ShowAll(ctx, u.Words(startedBy...), "ActiveState")
	if i := slices.IndexFunc(triggers, systemctl.Properties.Runs); i >= 0 {
		reason := fmt.Sprintf("%s could start %s while its files are half swapped (run `nodeagent install`, which makes such a start wait and needs no restart)",
			triggers[i]["Id"], s.unit)
		return []Obstacle{{Reason: reason, Fatal: true}}, nil
	}
	return nil, err
}

// reopenSockets starts the unit's sockets that its stop, or a failed start, has
// closed. systemd refuses to start a socket once its service runs.
func (s *Systemd) reopenSockets(ctx context.Context, u systemctl.Properties) {
	names := slices.DeleteFunc(u.Words("TriggeredBy"), func(name string) bool { return !strings.HasSuffix(name, ".socket") })
	// An agent that cannot do without its socket says so when it starts.
	sockets, _ := systemctl.ShowAll(ctx, names, "ActiveState")
	for _, socket := range sockets {
		stoppedAlong := !socket.Runs() && slices.Contains(u.Words(stopsAlong...), socket["Id"])
		if stoppedAlong || socket["ActiveState"] == "failed" {
			_ = startNow(ctx, socket["Id"])
		}
	}
}
