package restart

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/attrctl/attrctl/agentcfg"
)

// undoAttempts is how often the agent is started on its old files before we
// conclude that something else keeps it down.
const undoAttempts = 3

// undo puts back all that can be: the files, the agent and our reservations.
func (r *run) undo(ctx context.Context) error {
	if r.Restart != nil && r.Result.Outcome != Failed {
		if err := r.rollBack(ctx); err != nil {
			return err
		}
	}
	if r.Found != nil && r.Result.Outcome != Failed {
		var v verdict
		if err := r.reserve(ctx, r.Found, false); errors.As(err, &v) {
			r.fail(fmt.Errorf("put reservations back: %w", v.error))
		} else if err != nil {
			return err
		}
	}
	r.enter(closing)
	return nil
}

// fail adds to the result what kept the change from being undone.
func (r *run) fail(err error) {
	r.Result.Outcome = Failed
	r.Result.Error += "; then, undoing it: " + err.Error()
}

// rollBack leaves the agent running on its old files. It does not give up while
// they merely cannot be written.
func (r *run) rollBack(ctx context.Context) error {
	r.report(StepUndo, r.Result.Error)
	if r.Restart.Revival {
		if err := r.Restart.Files.put(oldSide); err != nil {
			r.fail(err)
		}
		return nil
	}
	if strings.HasPrefix(r.Result.Error, errSlowStop.Error()) {
		// The agent has had its signal, and may go at any moment.
		wait, cancel := context.WithTimeout(ctx, r.stopTimeout())
		_ = r.awaitHealth(wait, Down)
		cancel()
	}
	dir := filepath.Join(r.StateDir, "rejected", r.Restart.At.UTC().Format("20060102T150405Z"))
	if saved, err := r.Restart.Files.saveRejected(dir); err != nil {
		r.note("save the rejected edits: " + err.Error())
	} else if saved {
		r.note("the edits that were rolled back are saved in " + dir)
	}

	for attempt := 1; ; {
		written, err := r.restore(context.WithoutCancel(ctx), attempt == undoAttempts)
		switch {
		case err == nil:
			return nil
		case written && attempt == undoAttempts:
			r.fail(fmt.Errorf("%w. The agent is down; mend the cause and start it, or run `nodeagent apply`", err))
			return nil
		case written:
			attempt++
		}
		r.report(StepUndo, err.Error())
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

// restore makes one attempt at a rollback. written is false if the attempt
// failed for want of a write.
func (r *run) restore(ctx context.Context, pin bool) (written bool, err error) {
	rec := r.Restart
	health, err := r.steady(ctx)
	if err != nil {
		return true, err
	}
	running := false
	if health == Up {
		agent, err := r.Agent.Observe(ctx)
		if err == nil && agent.AgentID != "" && agent.AgentID != rec.Old.AgentID {
			r.Result.OldAgentID, r.Result.AgentID = rec.Old.AgentID, agent.AgentID
			r.fail(errors.New("the agent has a new ID, which cannot be undone"))
			return true, nil
		}
		running = err == nil && r.runsOld(agent)
	}
	if !running {
		// Even a dead agent is stopped, to halt a service manager that loops.
		if err := r.stopAgent(ctx); err != nil && r.Agent.Health(ctx) != Down {
			return true, err
		}
	}

	putErr := rec.Files.put(oldSide)
	foreign := errors.Is(putErr, errForeign)
	switch {
	case foreign:
		r.note(putErr.Error())
		_, _ = r.putBackManaged() // if the agent needed that, its start will fail
	case putErr != nil:
		return false, putErr
	case pin && !running:
		r.pin()
	}
	if running {
		return true, nil
	}
	_, err = r.startAgent(ctx)
	return true, err
}

// runsOld reports whether the agent is one that did not start on the new files.
func (r *run) runsOld(agent AgentView) bool {
	rec := r.Restart
	if agent.Started.Equal(rec.Process) {
		return true
	}
	// Where only other flags change, the values tell nothing.
	return agent.AgentID == rec.Old.AgentID && runsWith(agent, rec.Old) && (!runsWith(agent, rec.New) || rec.Files.are(oldSide))
}

// pin writes into the agent's flags the resources that it ran with. It is the
// cure for an agent that fails on its old files too, because it now detects a
// larger disk or other memory than its checkpoint holds.
func (r *run) pin() {
	value := r.Restart.Old.Resources.Flag(false)
	files, err := r.Layout.Edit(agentcfg.Edit{Flags: map[string]*string{flagResources: &value}})
	if err == nil {
		err = writeFiles(files)
	}
	if err != nil {
		r.note("fix the agent's resources in its flags: " + err.Error())
	} else if len(files) > 0 {
		r.note("the agent would not start on its old files either, so its resources were fixed at " + value)
	}
}
