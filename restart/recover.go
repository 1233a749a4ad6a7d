package restart

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// launchGrace is how long a closed port may belong to an agent that someone has
// only just launched.
const launchGrace = 2 * time.Second

var errInterrupted = errors.New("nodeagent was interrupted during the restart")

// resumeRestart takes up a restart that a crash cut short. The journal does not
// say how far it came, so the agent's process and files are asked.
func (r *run) resumeRestart(ctx context.Context) error {
	rec := r.Restart
	r.report(StepStart, "recovering from an interrupted restart")
	quiet := time.Now().Add(launchGrace)
	var agent *AgentView
	err := poll(ctx, func() (bool, error) {
		if r.Agent.Health(ctx) == Down {
			return time.Now().After(quiet), nil
		}
		view, err := r.observeAgent(ctx)
		if err != nil {
			return r.await(StepStart, err.Error())
		}
		agent = &view
		return true, nil
	})
	switch {
	case err != nil:
		return err
	case agent == nil && rec.Files.are(newSide):
		return r.forward(ctx, false)
	case agent == nil:
		return r.forward(ctx, true)
	case agent.Started.Equal(rec.Process):
		// A stop that we ordered may still be under way. Ordering another waits
		// for it, but is safe only while the node is as we left it.
		if time.Since(rec.At) > r.stopTimeout() || !survives(agent.Load) {
			return verdict{RolledBack, errInterrupted}
		}
		if err := rec.Files.stage(); err != nil {
			return verdict{RolledBack, fmt.Errorf("prepare the agent's files: %w", err)}
		}
		return r.forward(ctx, true)
	case !rec.Files.are(newSide) && !runsWith(*agent, rec.New), r.runsOld(*agent):
		return verdict{RolledBack, errInterrupted}
	}
	if err := rec.Files.put(newSide); err != nil {
		r.note(err.Error())
	}
	return r.commit(*agent)
}

// survives reports whether a restart would lose none of the tasks.
func survives(load Load) bool {
	for _, t := range load.Live() {
		if t.Phase == Launching || !t.Framework.Checkpoint {
			return false
		}
	}
	return true
}

// Prestart makes the agent's files fit to start on. It settles the files of an
// interrupted restart, and puts back managed attributes that another tool has
// altered. It returns the paths of the latter.
//
// It touches only files, and does nothing while a change is running.
func (h *Host) Prestart(ctx context.Context) ([]string, error) {
	unlock, err := h.lock(ctx)
	if errors.Is(err, ErrBusy) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer unlock()
	j, err := h.readJournal()
	if err != nil {
		return nil, err
	}
	// Half-swapped files stop the agent, or after a reboot cost it its ID.
	if rec := j.Restart; rec != nil && (j.Phase == undoing && j.Result.Outcome != Failed || j.Phase == restarting && !rec.Files.are(newSide)) {
		err = rec.Files.put(oldSide)
	}
	paths, putErr := h.putBackManaged()
	return paths, errors.Join(err, putErr)
}
