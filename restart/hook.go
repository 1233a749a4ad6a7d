package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/words"
)

// rebootDelay is how long a host must stay up once its hook has ended. A command that
// reboots it returns before anything has been stopped.
const rebootDelay = 10 * time.Second

// Hooks are the site's own commands. A run outlives the process that starts it.
type Hooks interface {
	Names() []string
	// Start returns once the run called id has begun. It never begins one twice.
	Start(ctx context.Context, id, name string) error
	Look(id string) (HookState, error)
	// ShuttingDown reports whether the system says that it is going down, or is due to.
	ShuttingDown(context.Context) bool
}

// A HookStage is where the run of a hook stands.
type HookStage string

// The stages.
const (
	HookNotStarted HookStage = "not started"
	HookRunning    HookStage = "running"
	HookSucceeded  HookStage = "succeeded"
	// HookFailed is also for a run whose end nobody recorded, as after a power cut.
	HookFailed HookStage = "failed"
	// HookInterrupted is for a run that was told to stop, as by an orderly shutdown.
	HookInterrupted HookStage = "interrupted"
)

// HookState is one run of a hook.
type HookState struct {
	Stage HookStage
	// Why follows the hook's name in a message, unless it has succeeded.
	Why, Output string
	// Ended is zero if that is not known.
	Ended time.Time
}

// A hookRecord is what tells, after the hook, whether the agent has been restarted and has registered again.
type hookRecord struct {
	// Process is the start time of the agent's process, and Since its registration at the master.
	Process time.Time `json:"process"`
	Since   time.Time `json:"since"`
}

func (h *Host) hookNames() []string {
	if h.Hooks == nil {
		return nil
	}
	return h.Hooks.Names()
}

// checkHook refuses a target whose hook the host does not have.
func (h *Host) checkHook(t change.Target) error {
	if t.Hook == "" || slices.Contains(h.hookNames(), t.Hook) {
		return nil
	}
	return change.NoSuchHook(t.Hook, h.hookNames())
}

// cordon is the last step before a hook. The master may forget a deactivation while the
// host is away, and a new agent ID starts active, so attrctl has to keep the agent out of service.
func (r *run) cordon(ctx context.Context, d *draft) (ready bool, err error) {
	if r.link.Cordon == nil {
		return false, abort{change.Refused, errors.New("a hook runs only under a grant from attrctl")}
	}
	if err := r.link.Cordon(ctx, d.Agent.AgentID); err != nil {
		return r.afterCall(change.StepDeactivate, err)
	}
	return true, nil
}

// beginHook passes the point from which the change cannot be cancelled.
func (r *run) beginHook(d *draft) error {
	before := r.journal
	r.Phase, r.Hook = hooking, &hookRecord{Process: d.Agent.Started, Since: d.master.Since}
	r.Result.Hook = &change.HookRun{Name: r.Target.Hook, Operation: r.Target.Operation}
	for _, previous := range r.Previous {
		if run := previous.Hook; run != nil && run.Done && run.Operation == r.Target.Operation {
			r.Result.Hook = run
			r.note("the hook had run for this operation already, and was not run again")
		}
	}
	// Whether the node returns to service is for attrctl to say, and never follows a failure.
	r.Deactivated, r.Drained = false, d.master.Drain != ""
	err := r.record()
	if r.cleared = err == nil; err != nil {
		r.journal = before
	}
	return err
}

// checkStillClear is for a hook that a crash has kept from beginning. Any time may have
// passed, in which the grant was released or the node was given tasks.
func (r *run) checkStillClear(ctx context.Context) error {
	if r.cleared {
		return nil
	}
	if err := r.pollReturn(ctx, func() (string, error) {
		if r.link.Cordon == nil {
			return "", change.ErrRevoked
		}
		return "", r.link.Cordon(ctx, r.Result.AgentID)
	}); err != nil {
		return err
	}
	agent, err := r.awaitProcess(ctx)
	if live := len(agent.Live()); err == nil && live > 0 {
		return failed("hook %q has not been run: the node was given %s while nodeagent was away; a retry clears it again",
			r.Target.Hook, words.Counted(live, "task"))
	}
	return err
}

// maintain sees the hook to its end, and the agent back into service.
func (r *run) maintain(ctx context.Context) error {
	err := r.runHook(ctx)
	if err == nil {
		err = r.awaitAgent(ctx)
	}
	var failure abort
	switch {
	case errors.As(err, &failure):
		r.Result.Outcome, r.Result.Error = change.Failed, failure.Error()
	case err != nil:
		return err
	default:
		r.Result.Outcome = change.Applied
	}
	r.Drained = false
	r.enter(closing)
	return nil
}

func failed(format string, args ...any) error {
	return abort{change.Failed, fmt.Errorf(format, args...)}
}

// runHook returns once the hook has succeeded or may have rebooted the host, and the host is staying up.
func (r *run) runHook(ctx context.Context) error {
	hook := r.Result.Hook
	if hook.Done {
		return nil
	}
	end, watched, err := r.awaitHook(ctx)
	if err != nil {
		return err
	}
	hook.Output = end.Output
	if end.Stage == HookFailed {
		return failed("hook %q %s", hook.Name, end.Why)
	}
	hook.Done = end.Stage == HookSucceeded
	if err := r.awaitReboot(ctx, end.Ended); err != nil || hook.Done {
		return err
	}
	// A reboot ends the hook, nodeagent and the agent. That can be seen on every system,
	// and in a container, whose boot ID is another machine's.
	if !watched {
		agent, err := r.awaitProcess(ctx)
		if err != nil {
			return err
		}
		if hook.Done = !agent.Started.Equal(r.Hook.Process); hook.Done {
			r.note("the host was shut down while the hook ran, which is taken for the hook's own reboot")
			r.enter(hooking)
			return nil
		}
	}
	return failed("hook %q %s, and the host has not rebooted; it may be half done, so look at the host before you retry", hook.Name, end.Why)
}

// awaitHook starts the hook unless that has been done. watched is true if this process has outlived it.
func (r *run) awaitHook(ctx context.Context) (s HookState, watched bool, err error) {
	id, name, started := r.Result.ID, r.Target.Hook, false
	err = poll(ctx, func() (bool, error) {
		r.keepManaged()
		var err error
		if s, err = r.Hooks.Look(id); err != nil {
			return false, failed("it is not known what became of hook %q: %w", name, err)
		}
		if s.Stage != HookNotStarted && s.Stage != HookRunning {
			return true, nil
		}
		if s.Stage == HookNotStarted {
			if started {
				return false, failed("it is not known what became of hook %q: its record has been removed", name)
			}
			if err := r.checkStillClear(ctx); err != nil {
				return false, err
			}
		}
		watched = true
		r.report(change.StepHook, "running "+name)
		if s.Stage == HookNotStarted {
			err := r.Hooks.Start(ctx, id, name)
			if started = err == nil; !started && ctx.Err() == nil {
				return false, failed("hook %q could not be started: %w", name, err)
			}
		}
		return false, nil
	})
	return s, watched, err
}

// awaitReboot gives a reboot that the hook has asked for the time to end this process.
func (r *run) awaitReboot(ctx context.Context, ended time.Time) error {
	if left := min(rebootDelay-time.Since(ended), rebootDelay); left > 0 {
		r.report(change.StepReturn, "the hook has ended; waiting to see whether the host reboots")
		if err := pause(ctx, left); err != nil {
			return err
		}
	}
	return r.pollReturn(ctx, func() (string, error) {
		if r.Hooks.ShuttingDown(ctx) {
			return "the host is due to shut down", nil
		}
		return "", nil
	})
}

// pollReturn looks until there is nothing left to wait for, or the host has had its time.
func (r *run) pollReturn(ctx context.Context, look func() (waitsFor string, _ error)) error {
	began := time.Now()
	return poll(ctx, func() (bool, error) {
		r.keepManaged()
		waitsFor, err := look()
		switch limit := cmp.Or(r.link.Control().ReturnLimit, change.ReturnLimit); {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case errors.Is(err, change.ErrRevoked), errors.Is(err, change.ErrDenied):
			return false, failed("the node has not returned to service: %w", err)
		case err != nil:
			// With attrctl or the master away, the host is not to blame.
			began = time.Now()
			return r.await(change.StepReturn, err.Error())
		case waitsFor == "":
			return true, nil
		case time.Since(began) > limit:
			return false, failed("the node was not back %s after its hook: %s", limit, waitsFor)
		}
		return r.await(change.StepReturn, waitsFor)
	})
}

// awaitProcess waits until the agent answers.
func (r *run) awaitProcess(ctx context.Context) (agent change.AgentView, err error) {
	err = r.pollReturn(ctx, func() (string, error) {
		var down error
		if agent, down = r.observeAgent(ctx); down != nil {
			return down.Error(), nil //nolint:nilerr // it is waited for
		}
		return "", nil
	})
	return agent, err
}

// awaitAgent waits until the master has the agent, under whichever ID, and has it reactivated.
func (r *run) awaitAgent(ctx context.Context) error {
	const unregistered = "the agent has not registered with the master"
	first, asked := r.Result.AgentID, false
	return r.pollReturn(ctx, func() (string, error) {
		agent, down := r.observeAgent(ctx)
		switch {
		case down != nil:
			return down.Error(), nil //nolint:nilerr // it is waited for
		case agent.AgentID == "":
			return unregistered, nil
		}
		master, err := r.link.Master.Observe(ctx, agent.AgentID, false)
		if errors.Is(err, change.ErrRevoked) || err != nil && agent.AgentID == first {
			return "", err
		} else if err != nil {
			return "the agent has a new ID: " + err.Error(), nil //nolint:nilerr // attrctl has yet to accept it
		}
		if agent.AgentID != first {
			r.Result.OldAgentID, r.Result.AgentID, r.Drained = first, agent.AgentID, false
		}
		// The master shows a deactivated agent alike whether or not it is connected.
		stale := !agent.Started.Equal(r.Hook.Process) && master.Since.Equal(r.Hook.Since)
		switch {
		case !master.Connected() || stale:
			return unregistered, nil
		case master.Drain != "" && !r.Drained:
			r.note("someone else has drained the agent, so it stays out of service")
			return "", nil
		case master.Cordoned, master.Active && asked:
			return "", nil
		}
		if why := r.drainBlocker(ctx, agent, master); why != "" {
			return why, nil
		}
		// The call also lifts the cordon, so it is made for an agent that is active too.
		if err := r.link.Master.Reactivate(ctx, agent.AgentID); errors.Is(err, change.ErrRevoked) || errors.Is(err, change.ErrDenied) {
			return "", err
		} else if err != nil {
			return "the agent cannot be reactivated: " + err.Error(), nil //nolint:nilerr // it is tried again
		}
		asked = true
		return "the agent has yet to take offers", nil
	})
}
