package restart

import (
	"context"
	"errors"
)

// close returns the agent to service if it was we who took it out, and ends the
// change. It waits for as long as Mesos needs.
func (r *run) close(ctx context.Context) error {
	if r.Deactivated || r.Drained {
		if err := poll(ctx, func() (bool, error) { return r.reactivate(ctx), nil }); err != nil {
			return err
		}
	}
	if r.Restart != nil {
		// The journal stays open until no copy of ours is left behind.
		err := poll(ctx, func() (bool, error) {
			if err := r.Restart.Files.clean(); err != nil {
				r.blocked("remove staged files: " + err.Error())
				return false, nil
			}
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	r.Restart, r.Found = nil, nil
	r.enter(finished)
	return nil
}

// reactivate takes one step toward an active agent, and reports whether there
// is nothing more to do.
func (r *run) reactivate(ctx context.Context) bool {
	if r.last.Step != StepReactivate {
		r.report(StepReactivate, "")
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
		r.report(StepReactivate, "waiting for the agent to register with the leading master")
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
	case errors.Is(err, ErrRevoked):
		r.note("the grant was released, so reactivation is left to attrctl")
		return true
	case errors.Is(err, ErrDenied) && r.Result.Outcome.OK():
		r.Result.Outcome, r.Result.Error = Failed, "the change was made, but the agent stays deactivated: "+err.Error()
		return true
	case errors.Is(err, ErrDenied):
		r.note("reactivate the agent: " + err.Error())
		return true
	}
	r.report(StepReactivate, err.Error())
	return false
}

// blocked reports a wait that may be long. A change that has been given up need
// not keep its caller waiting too.
func (r *run) blocked(why string) {
	p := Progress{Step: StepReactivate, Detail: why, Change: r.Result.Change}
	if result := r.Result; !result.Outcome.OK() {
		result.Notes = append([]string{"the node returns to service by itself once this clears: " + why}, result.Notes...)
		p.Verdict = &result
	}
	r.reportProgress(p)
}
