package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// A Host is one Mesos agent, as seen from its own machine. Its methods may be
// called at once from several goroutines and processes.
type Host struct {
	Agent Agent
	// Without a Layout or a Service, a change that restarts the agent is refused.
	Layout    agentcfg.Layout
	Service   Service
	Executors Executors
	Gates     []Gate
	Hooks     Hooks
	// WorkDir is the agent's --work_dir.
	WorkDir string
	// StateDir holds the journal, the lock and the managed attributes.
	StateDir string
	// LogFile, if set, is searched for the agent's reason when it exits.
	LogFile string
	// StartTimeout is how long a started agent may take to open its port. Zero
	// means 20 seconds, which leaves time to roll back inside the master's ping
	// timeout. Recovery, once begun, is never cut short.
	StartTimeout time.Duration
	// StopTimeout is how long the agent may take to go. Zero means a minute.
	StopTimeout time.Duration

	lastCheck atomic.Pointer[stopCheck]
}

func (h *Host) startTimeout() time.Duration { return cmp.Or(h.StartTimeout, 20*time.Second) }
func (h *Host) stopTimeout() time.Duration  { return cmp.Or(h.StopTimeout, time.Minute) }

// CheckSetUp says what the host lacks for any restart of its agent.
func (h *Host) CheckSetUp() error {
	var missing []string
	if h.Layout == nil {
		missing = append(missing, "agent.config (where the agent's flags are)")
	}
	if h.Service == nil {
		missing = append(missing, "agent.service (what runs the agent)")
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("the agent cannot be restarted: nodeagent.yaml has no %s; run `nodeagent init --fix` on the host", strings.Join(missing, " and no "))
}

// ErrBusy means that another change holds the host lock.
var ErrBusy = errors.New("another change is running on this host; see `nodeagent status`")

// lock takes the host lock, which the system frees if we die. Those who only
// put managed attributes back hold it for an instant, so it is worth a short
// wait unless a change is on record.
func (h *Host) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(h.StateDir, 0o700); err != nil {
		return nil, fmt.Errorf("make state directory: %w", err)
	}
	l := flock.New(filepath.Join(h.StateDir, "lock"))
	for giveUp := time.Now().Add(2 * time.Second); ; {
		if ok, err := l.TryLock(); err != nil {
			return nil, fmt.Errorf("take host lock: %w", err)
		} else if ok {
			return func() { _ = l.Unlock() }, nil
		}
		if j, err := h.readJournal(); err != nil || j.unfinished() || time.Now().After(giveUp) {
			return nil, ErrBusy
		}
		if err := pause(ctx, quickPoll); err != nil {
			return nil, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	backoff.Sleep(ctx, d, nil)
	return ctx.Err()
}

// poll calls try until it reports true or fails. It starts quickly, and slows
// down so that the wait overshoots by about a tenth, or a second at most.
func poll(ctx context.Context, try func() (bool, error)) error {
	for began := time.Now(); ; {
		if done, err := try(); done || err != nil {
			// A look that ctx cut short proves nothing: to it a live agent is down.
			return cmp.Or(err, ctx.Err())
		}
		if err := pause(ctx, min(quickPoll+time.Since(began)/10, time.Second)); err != nil {
			return err
		}
	}
}
