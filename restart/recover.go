package restart

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// launchGrace is how long a closed port may belong to an agent that someone has
// only just launched.
const launchGrace = 2 * time.Second

var errInterrupted = errors.New("nodeagent was interrupted during the restart")

// resumeRestart takes up a restart that a crash cut short. The journal does not
// say how far it came, so the agent's process and files are asked.
func (r *run) resumeRestart(ctx context.Context) error {
	rec := r.Restart
	r.report(change.StepStart, "recovering from an interrupted restart")
	r.renewHold(ctx)
	agent, err := r.findAgent(ctx)
	switch {
	case err != nil:
		return err
	case agent == nil:
		// A stop halts a service manager that loops on the files as they are.
		return r.forward(ctx, !rec.Revival && !rec.Files.Written())
	case agent.Started.Equal(rec.Process):
		return r.resumeStop(ctx, *agent)
	case r.runsOld(*agent), !rec.Files.Are(swap.New) && !runsWith(*agent, rec.New):
		return abort{change.RolledBack, errInterrupted}
	}
	if err := errors.Join(rec.Files.Put(swap.New)); err != nil {
		r.note(err.Error())
	}
	return r.commit(*agent)
}

// findAgent waits out any recovery, and returns nil if the agent is down or wedged.
func (r *run) findAgent(ctx context.Context) (agent *change.AgentView, err error) {
	began, answered := time.Now(), time.Now()
	err = poll(ctx, func() (bool, error) {
		switch r.health(ctx) {
		case Silent:
			return true, nil
		case Down:
			// With the files written only a start is left, and that can be repeated.
			return r.Restart.Files.Written() || time.Since(began) > launchGrace, nil
		case Recovering:
			answered = time.Now()
			return r.await(change.StepStart, "waiting for the agent to finish its recovery")
		}
		view, err := r.Agent.Observe(ctx)
		if err != nil && ctx.Err() == nil && time.Since(answered) > r.startTimeout() {
			return false, abort{change.RolledBack, err}
		} else if err != nil {
			return r.await(change.StepStart, err.Error())
		}
		agent = &view
		return true, nil
	})
	return agent, err
}

// resumeStop deals with an agent that has not stopped, though a stop of ours may
// be under way. Ordering another waits for that one, but is safe only while the
// node is as we left it.
func (r *run) resumeStop(ctx context.Context, agent change.AgentView) error {
	rec := r.Restart
	rec.StopBy = rec.At.Add(r.stopTimeout())
	if time.Now().After(rec.StopBy) || !r.prepareStop(ctx, agent) {
		return abort{change.RolledBack, errInterrupted}
	}
	ask, cancel := context.WithTimeout(ctx, launchGrace)
	defer cancel()
	if master, err := r.link.Master.Observe(ask, agent.AgentID, false); err != nil || !master.Deactivated {
		return abort{change.RolledBack, errInterrupted}
	}
	if err := rec.Files.Stage(); err != nil {
		return abort{change.RolledBack, fmt.Errorf("prepare the agent's files: %w", err)}
	}
	rec.StopBy = time.Time{}
	return r.forward(ctx, true)
}

// Prestart makes the agent's files fit to start on. It settles the files of an
// interrupted restart, and puts back managed attributes that another tool has
// altered. It returns the paths of the latter.
//
// It touches only files, and does nothing while a change is restarting the agent.
func (h *Host) Prestart(ctx context.Context) ([]string, error) {
	unlock, err := h.lock(ctx)
	// The lock's holder may be a nodeagent that has only just found the files
	// half swapped. The agent must not start before it has fixed them.
	for giveUp := time.Now().Add(launchGrace); errors.Is(err, ErrBusy); unlock, err = h.lock(ctx) {
		if j, err := h.readJournal(); err != nil || !h.partlyApplied(j) || time.Now().After(giveUp) {
			return h.putBackBeside(ctx)
		}
		if err := pause(ctx, quickPoll); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	defer unlock()
	j, err := h.readJournal()
	if err != nil {
		return nil, err
	}
	err = h.repair(j)
	paths, putErr := h.putBackManaged()
	return paths, errors.Join(err, putErr)
}

// partlyApplied reports whether the agent's files are half swapped. That stops the agent
// from starting, or after a reboot costs it its ID.
func (h *Host) partlyApplied(j journal) bool {
	return j.Restart != nil && h.agentFiles(j.Restart).Shows(swap.Old) && h.agentFiles(j.Restart).Shows(swap.New)
}

// repair brings the files of an interrupted restart to one side.
func (h *Host) repair(j journal) error {
	switch rec := j.Restart; {
	case rec == nil || rec.Files.HasNewID():
	case j.Phase == undoing && j.Result.Outcome == change.RolledBack, j.Phase == restarting && !rec.Files.Are(swap.New):
		return errors.Join(rec.Files.Put(swap.Old))
	case j.Phase == restarting, j.Phase == committed && h.partlyApplied(j):
		return errors.Join(rec.Files.Put(swap.New))
	}
	return nil
}
