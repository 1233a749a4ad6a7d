package restart

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/agentlog"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

const (
	// undoAttempts is how often the agent is started on its old files before we
	// conclude that something else keeps it down.
	undoAttempts = 3
	// returnLimit is how long a rollback waits to be seen at the master.
	returnLimit = 30 * time.Second
)

// undo puts back all that can be: the files, the agent and our reservations.
func (r *run) undo(ctx context.Context) error {
	// A restart that was refused has touched neither the agent nor its files.
	if r.Restart != nil && r.Result.Outcome == change.RolledBack {
		if err := r.rollBack(ctx); err != nil {
			return err
		}
		r.startDependents(ctx)
		if err := r.awaitReturn(ctx); err != nil {
			return err
		}
	}
	if r.Restart != nil && r.Result.Outcome == change.Failed {
		r.startDependents(ctx)
	}
	if r.Restart == nil || r.Result.Outcome == change.Refused {
		r.release(ctx)
	} else if err := r.account(ctx); err != nil {
		return err
	}
	if r.Found != nil && r.Result.Outcome != change.Failed {
		var aborted abort
		if err := r.reserve(ctx, r.Found, false); errors.As(err, &aborted) {
			r.fail(fmt.Errorf("put reservations back: %w", aborted.error))
		} else if err != nil {
			return err
		}
	}
	r.enter(closing)
	return nil
}

// fail adds to the result what kept the change from being undone.
func (r *run) fail(err error) {
	r.Result.Outcome = change.Failed
	r.Result.Error += "; then, undoing it: " + err.Error()
}

// A notYet is why a rollback has to wait. It does not count as an attempt.
type notYet struct{ error }

// rollBack leaves the agent running on its old files. It heeds ctx only while
// there is nothing that it can do.
func (r *run) rollBack(ctx context.Context) error {
	r.report(change.StepUndo, r.Result.Error)
	uncancelled := context.WithoutCancel(ctx)
	if left := time.Until(r.Restart.StopBy); left > 0 {
		wait, cancel := context.WithTimeout(uncancelled, min(left, r.stopTimeout()))
		_ = r.awaitHealth(wait, Down) // restore deals with either answer
		cancel()
	}
	dir := filepath.Join(r.StateDir, "rejected", r.Restart.At.UTC().Format("20060102T150405Z"))
	if saved, err := r.Restart.Files.SaveRejected(dir); err != nil {
		r.note("save the rejected edits: " + err.Error())
	} else if saved {
		r.note("the edits that were rolled back are saved in " + dir)
	}

	for attempt := 1; ; {
		err := r.restore(uncancelled, attempt == undoAttempts)
		waitCtx := uncancelled
		switch {
		case err == nil:
			return nil
		case errors.As(err, new(notYet)):
			waitCtx = ctx
		case attempt == undoAttempts && r.Agent.Health(uncancelled) == Up:
			r.fail(err)
			return nil
		case attempt == undoAttempts:
			r.fail(fmt.Errorf("%w. The agent is down; fix the cause and start it, or run `nodeagent apply`", err))
			return nil
		case strings.Contains(err.Error(), agentlog.Incompatible):
			attempt = undoAttempts // the same files would fail the same way
			continue
		default:
			attempt++
		}
		r.report(change.StepUndo, err.Error())
		if err := pause(waitCtx, time.Second); err != nil {
			return err
		}
	}
}

// restore makes one attempt at a rollback.
func (r *run) restore(ctx context.Context, last bool) error {
	files := r.agentFiles(r.Restart)
	health, err := r.steady(ctx)
	if err != nil {
		return err
	}
	running := false
	if health == Up {
		// The new flags may be the very reason why the agent cannot be read.
		agent, err := r.Agent.Observe(ctx)
		running = err == nil && r.runsOld(agent)
		switch {
		case err == nil && agent.AgentID != r.Restart.Old.AgentID && (agent.AgentID != "" || !r.Target.NewID):
			r.fail(r.lostID(agent))
			return nil
		case running:
		case err == nil && !r.prepareStop(ctx, agent):
			r.release(ctx)
			return notYet{errors.New("waiting for the tasks that another restart would lose")}
		default:
			if err := files.Probe(); err != nil {
				r.release(ctx)
				return notYet{fmt.Errorf("the agent runs on until its old files can be put back: %w", err)}
			}
		}
	}
	// Even a dead agent is stopped, to halt a service manager that loops. One that we
	// have never seen up may only seem dead, for a wrong agent.url.
	if !running && (health != Down || !r.Restart.Revival) {
		if err := r.stopAgent(ctx); err != nil && r.Agent.Health(ctx) != Down {
			return err
		}
	}
	if files.HasNewID() {
		agent, err := r.startAgent(ctx)
		if err == nil {
			r.fail(r.lostID(agent))
		}
		return err
	}

	foreign, err := files.Put(swap.Old)
	if err != nil {
		return notYet{fmt.Errorf("put the agent's old files back: %w", err)}
	}
	if foreign != nil {
		r.note(foreign.Error())
	}
	r.keepManaged()
	if running {
		return r.callOffStop(ctx)
	}
	start := r.startOld
	if last {
		start = r.startAdapted
	}
	return start(ctx)
}

// restoreManaged puts back, in a rollback, our record of managed attributes. A
// failure must not keep the agent down, so finish tries again.
func (r *run) restoreManaged() error {
	if r.Restart == nil || r.Result.Outcome != change.RolledBack {
		return nil
	}
	for _, s := range r.Restart.Files.Swaps {
		if s.Path != r.managedPath() {
			continue
		}
		if err := s.Put(swap.Old); err != nil && !errors.Is(err, swap.ErrForeign) {
			return fmt.Errorf("record managed attributes: %w", err)
		}
	}
	return nil
}

func (r *run) startOld(ctx context.Context) error {
	agent, err := r.startAgent(ctx)
	if err == nil && agent.AgentID != r.Restart.Old.AgentID {
		r.fail(r.lostID(agent))
	}
	return err
}

// callOffStop tells the service manager that an agent which has outlived our
// stop is to run after all.
func (r *run) callOffStop(ctx context.Context) error {
	if r.Restart.StopBy.IsZero() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.startTimeout())
	defer cancel()
	if err := r.Service.Start(ctx); err != nil {
		r.note("the agent was told to stop and may yet do so: " + err.Error())
	}
	if r.Agent.Health(context.WithoutCancel(ctx)) != Up {
		return errors.New("the agent stopped late")
	}
	return nil
}

// runsOld reports whether the agent is one that did not start on the new files.
func (r *run) runsOld(agent change.AgentView) bool {
	rec := r.Restart
	if agent.Started.Equal(rec.Process) {
		return true
	}
	if agent.AgentID != rec.Old.AgentID || !runsWith(agent, rec.Old) {
		return false
	}
	// Where only other flags change, the values tell nothing.
	files := r.agentFiles(rec)
	return r.Target.NewID || !runsWith(agent, rec.New) || files.Shows(swap.Old) && !files.Shows(swap.New)
}

// awaitReturn waits until the master shows the agent as it was put back, so that
// the node is neither reported nor offered with the values that were given up.
func (r *run) awaitReturn(ctx context.Context) error {
	if r.Result.Outcome == change.Failed {
		return nil
	}
	began := time.Now()
	return poll(ctx, func() (bool, error) {
		agent, master, err := r.observeRestarted(ctx)
		back := agent.Started.Equal(r.Restart.Process) || err == nil && r.shown(agent, master) && r.checkAbsence(ctx, master) == nil
		return back || time.Since(began) > returnLimit, nil
	})
}
