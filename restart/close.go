package restart

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/attrctl/attrctl/change"
)

// close returns the agent to service if it was we who took it out, and ends the
// change. It waits for as long as Mesos needs.
func (r *run) close(ctx context.Context) error {
	if r.Deactivated || r.Drained {
		err := poll(ctx, func() (bool, error) {
			r.keepManaged()
			return r.reactivate(ctx), nil
		})
		if err != nil {
			return err
		}
	}
	// A result ends the grant, so none is given while the journal on disk would
	// have the change taken up again.
	for {
		err := r.finish()
		if err == nil {
			return nil
		}
		r.keepManaged()
		r.blockedBy("the change stays open until this clears: ", err.Error())
		if err := pause(ctx, tidyPeriod); err != nil {
			return err
		}
	}
}

const tidyPeriod = 250 * time.Millisecond

// finish leaves no copy of ours among the agent's files, and closes the journal.
func (r *run) finish() error {
	if rec := r.Restart; rec != nil {
		if err := r.restoreManaged(); err != nil {
			return err
		}
		if err := rec.Files.Clean(); err != nil {
			return fmt.Errorf("remove staged files: %w", err)
		}
	}
	end := journal{Phase: finished, Target: r.Target, Result: r.Result, Previous: r.Previous}
	if err := writeState(r.journalPath(), end); err != nil {
		// A change that never reached the disk has left nothing to take up.
		if j, readErr := r.readJournal(); readErr != nil || j.unfinished() {
			return fmt.Errorf("write journal: %w", err)
		}
	}
	r.journal = end
	return nil
}

// reactivate takes one step toward an active agent, and reports whether there
// is nothing more to do.
func (r *run) reactivate(ctx context.Context) bool {
	if r.last.Step != change.StepReactivate {
		r.report(change.StepReactivate, "")
	}
	id := r.Result.AgentID
	master, err := r.link.Master.Observe(ctx, id, false)
	if err != nil {
		return r.abandon(err)
	}
	if !master.Registered {
		if agent, err := r.observeAgent(ctx); errors.Is(err, errAgentDown) || err == nil && agent.AgentID != id {
			r.note("the master no longer lists agent " + id + "; if it returns deactivated, run `attrctl uncordon`")
			return true
		}
		r.report(change.StepReactivate, "waiting for the agent to register with the leading master")
		return false
	}
	if master.Drain != "" && !r.Drained {
		r.note("someone else has drained the agent, so it stays out of service")
		return true
	}
	if r.Drained {
		agent, err := r.observeAgent(ctx)
		if err != nil {
			r.blocked(err.Error())
			return false
		}
		if why := r.drainBlocker(ctx, agent, master); why != "" {
			r.blocked(why)
			return false
		}
	}
	if !r.Deactivated || !master.Deactivated || master.Cordoned {
		return true
	}
	err = r.link.Master.Reactivate(ctx, id)
	return err == nil || r.abandon(err)
}

// abandon reports whether err puts reactivation out of our hands.
func (r *run) abandon(err error) bool {
	switch {
	case errors.Is(err, change.ErrRevoked):
		r.note("the grant was released, so reactivation is left to attrctl")
		return true
	case errors.Is(err, change.ErrDenied) && r.Result.Outcome.OK():
		r.Result.Outcome, r.Result.Error = change.Failed, "the change was made, but the agent stays deactivated: "+err.Error()
		return true
	case errors.Is(err, change.ErrDenied):
		r.note("reactivate the agent: " + err.Error())
		return true
	}
	r.report(change.StepReactivate, err.Error())
	return false
}

// blocked reports a wait that may be long. A change that has been given up need
// not keep its caller waiting too.
func (r *run) blocked(why string) {
	r.blockedBy("the node returns to service by itself once this clears: ", why)
}

func (r *run) blockedBy(preface, why string) {
	p := change.Progress{Step: change.StepReactivate, Detail: why, Change: r.Result.Change}
	if result := r.Result; !result.Outcome.OK() {
		result.Notes = append([]string{preface + why}, result.Notes...)
		p.Verdict = &result
	}
	r.reportProgress(p)
}
