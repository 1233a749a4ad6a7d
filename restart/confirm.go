package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/attrctl/attrctl/change"
)

const (
	// reregisterLimit is how long a leader that answers may show no
	// re-registration. It refuses in silence an agent whose static roles its
	// ACLs forbid.
	reregisterLimit = 2 * time.Minute
	// staleLimit is how long the master may show a new registration with old
	// values. It drops a re-registration that overlaps the one before, and only
	// another restart makes the agent send one again.
	staleLimit = 15 * time.Second
	// exitLimit is how often in a row a committed agent may exit, each time within
	// reregisterLimit of the last, before its new files are blamed.
	exitLimit = 3
)

// complete takes a committed change forward.
func (r *run) complete(ctx context.Context) error {
	r.startDependents(ctx)
	err := r.confirm(ctx)
	if err == nil || errors.Is(err, change.ErrRevoked) {
		err = cmp.Or(r.account(ctx), err)
	}
	if err == nil && r.Restart.reserves() {
		err = r.reserveRestarted(ctx)
	}
	var aborted abort
	switch {
	case errors.Is(err, change.ErrRevoked):
		r.note("the grant was released before the change was confirmed")
	case errors.As(err, &aborted) && (aborted.outcome == change.Failed || r.Result.OldAgentID != ""):
		return abort{change.Failed, aborted.error}
	case errors.As(err, &aborted):
		return abort{change.RolledBack, aborted.error}
	case err != nil:
		return err
	}
	r.Result.Outcome = change.Applied
	r.enter(closing)
	return nil
}

// confirm waits until the master shows the restarted agent with its new values.
// No endpoint of the agent's proves that it has registered.
func (r *run) confirm(ctx context.Context) error {
	r.report(change.StepConfirm, "")
	var (
		led, stale time.Time // since when a leader has answered, and has shown old values
		process    time.Time
		up         time.Time    // since when that process has been seen
		heard      = time.Now() // when a leader last answered
		exits      int
	)
	return poll(ctx, func() (bool, error) {
		r.keepManaged()
		agent, master, err := r.observeRestarted(ctx)
		if !agent.Started.IsZero() && !agent.Started.Equal(process) {
			if exits++; agent.Started.Sub(process) > reregisterLimit {
				exits = 0
			}
			r.Restart.Accounted = r.Restart.Accounted && process.IsZero()
			process, up = agent.Started, time.Now()
		}
		if !r.Restart.Accounted && !agent.Started.IsZero() && time.Since(up) > holdGrace {
			_ = r.account(ctx) // the end of ctx is seen below
		}
		if err == nil {
			heard = time.Now()
		}
		if err != nil || led.IsZero() {
			led, stale = time.Now(), time.Now()
		}
		switch {
		case ctx.Err() != nil && !errors.Is(err, errAgentDown):
			return false, ctx.Err()
		case exits >= exitLimit:
			return false, abort{change.RolledBack, errors.New("the agent keeps exiting after its recovery; its log says why")}
		case errors.Is(err, errAgentDown):
			led = time.Time{}
			return false, r.relaunch(ctx, false)
		case err != nil && r.Restart.Revival && time.Since(heard) > revivalPatience:
			return false, fmt.Errorf("%w: %v", errUnconfirmed, err) //nolint:errorlint // the cause must not decide the outcome
		case errors.Is(err, change.ErrRevoked) && !r.Restart.Revival:
			return false, err
		case err != nil:
			led = time.Time{}
			return r.await(change.StepConfirm, err.Error())
		case r.runsOld(agent):
			return false, abort{change.RolledBack, errors.New("the agent was started again on its old files")}
		case r.shown(agent, master):
			if err := r.checkAbsence(ctx, master); err != nil {
				return r.await(change.StepConfirm, err.Error())
			}
			return r.adopt(ctx, agent, master)
		case !r.reregistered(master):
			stale = time.Now()
		case time.Since(stale) > staleLimit && !r.Restart.Repeated && master.Deactivated && r.prepareStop(ctx, agent):
			r.Restart.Repeated, r.Restart.Since, led = true, master.Since, time.Time{}
			r.enter(committed)
			return false, r.relaunch(ctx, true)
		}
		if time.Since(led) > reregisterLimit {
			return false, abort{change.RolledBack, fmt.Errorf("the master did not take the agent's new values within %s; its log says why, and its ACLs may forbid a static role", reregisterLimit)}
		} else if time.Since(led) > time.Second {
			return r.await(change.StepConfirm, "waiting for the agent to re-register")
		}
		return false, nil
	})
}

func (r *run) reregistered(master change.MasterView) bool {
	return master.Connected() && !master.Since.Equal(r.Restart.Since)
}

// shown reports whether the master has the restarted agent as it now runs.
func (r *run) shown(agent change.AgentView, master change.MasterView) bool {
	return r.reregistered(master) && master.Attributes.Equal(agent.Attributes) && master.Agrees(agent.Total)
}

// keepManaged does the work of Prestart, which stands aside while we hold the
// lock. A wait for the master can outlast another tool's run.
func (r *run) keepManaged() {
	if r.restoreManaged() == nil {
		_, _ = r.putBackManaged() // the status shows what is wrong with the files
	}
}

func (r *run) observeRestarted(ctx context.Context) (agent change.AgentView, master change.MasterView, err error) {
	if agent, err = r.observeAgent(ctx); err != nil {
		return agent, master, err
	}
	// An agent that is to get a new ID has none yet. Asking after the old one
	// still shows whether there is a leader.
	if agent.AgentID == "" {
		_, err = r.link.Master.Observe(ctx, r.Result.AgentID, false)
		return agent, master, err
	}
	master, err = r.link.Master.Observe(ctx, agent.AgentID, false)
	return agent, master, err
}

// relaunch starts a committed agent again.
func (r *run) relaunch(ctx context.Context, stop bool) error {
	ctx = context.WithoutCancel(ctx)
	var err error
	if stop {
		err = r.stopAgent(ctx)
	} else {
		r.renewHold(ctx)
	}
	if err == nil {
		_, err = r.startAgent(ctx)
	}
	if err != nil {
		return abort{change.RolledBack, err}
	}
	r.startDependents(ctx)
	return nil
}

// adopt follows the agent to a new ID. Mesos starts that one active, whatever
// the old one was.
func (r *run) adopt(ctx context.Context, agent change.AgentView, master change.MasterView) (bool, error) {
	if agent.AgentID == r.Restart.Old.AgentID {
		return true, nil
	}
	if err := r.checkIdentity(agent); err != nil {
		return false, err
	}
	if r.Result.OldAgentID == "" {
		r.Result.OldAgentID, r.Result.AgentID = r.Restart.Old.AgentID, agent.AgentID
		r.enter(committed)
	}
	if master.Deactivated {
		return true, nil
	}
	return r.afterCall(change.StepConfirm, r.link.Master.Deactivate(ctx, agent.AgentID))
}
