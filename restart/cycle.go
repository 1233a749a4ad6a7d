package restart

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/restart/checkpoint"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

var errExited = errors.New("the agent exited")

// restart stops the agent, swaps its files and starts it.
func (r *run) restart(ctx context.Context, d *draft) error {
	// Our own reservations have to go before the resources under them do.
	removed := d.Current.Resources.Minus(d.desired.Resources)
	_, surplus := plan.Outstanding(d.Current.Total, d.desired.Total)
	if !d.Current.Total.Contains(removed) || len(surplus) > 0 && !d.Current.Total.Minus(d.Agent.Used()).Contains(removed) {
		if err := r.reserve(ctx, plan.OurReservations(d.Current.Total).Intersect(plan.OurReservations(d.desired.Total)), true); err != nil {
			return err
		}
		return nil // settle again, on fresh facts
	}
	dependents, err := r.Service.Dependents(ctx)
	if err != nil {
		return abort{change.Refused, fmt.Errorf("find the services that stop with the agent: %w", err)}
	}
	if !r.holdAsPlanned(ctx, d.Agent) {
		return ctx.Err() // settle again, on fresh facts
	}
	return r.begin(ctx, &restartRecord{
		Old: d.Current, New: d.desired, Files: d.swaps,
		Process: d.Agent.Started, Since: d.master.Since, Logs: r.logFiles(d.Agent.Flags),
		Dependents: dependents, ledger: r.ledgerOf(d.Agent),
	})
}

// begin journals a restart and makes it.
func (r *run) begin(ctx context.Context, rec *restartRecord) error {
	rec.At = time.Now()
	r.Phase, r.Restart = restarting, rec
	if r.Found == nil && rec.reserves() {
		// Recorded now, so that nothing after the commit point hangs on a write.
		r.Found = rec.Old.Total
	}
	if err := r.recordRestart(); err != nil {
		r.Restart = nil
		return err
	}
	if err := rec.Files.Stage(); err != nil {
		return abort{change.Refused, fmt.Errorf("prepare the agent's files: %w", err)}
	}
	return r.forward(ctx, !rec.Revival)
}

// forward brings the agent up on the new files, which is the commit point.
func (r *run) forward(ctx context.Context, stop bool) error {
	// The master gives up on an agent that is down for long, so nothing may delay
	// this: no network call, and no shutdown of ours.
	ctx = context.WithoutCancel(ctx)
	if stop {
		r.report(change.StepStop, "")
		if err := r.stopAgent(ctx); err != nil {
			return abort{change.RolledBack, err}
		}
	}
	r.report(change.StepWrite, "")
	if err := errors.Join(r.Restart.Files.Put(swap.New)); err != nil {
		return abort{change.RolledBack, fmt.Errorf("write the agent's files: %w", err)}
	}
	r.report(change.StepStart, "")
	agent, err := r.startAgent(ctx)
	if err != nil {
		return abort{change.RolledBack, err}
	}
	return r.commit(agent)
}

func (r *run) commit(agent change.AgentView) error {
	if err := r.checkIdentity(agent); err != nil {
		return err
	}
	const advice = "check agent.config and agent.work_dir, and that nothing else starts the agent during a change"
	if r.Target.NewID && agent.AgentID == r.Restart.Old.AgentID {
		return abort{change.RolledBack, errors.New("the agent started with its old ID; " + advice)}
	}
	if !runsWith(agent, r.Restart.New) {
		return abort{change.RolledBack, fmt.Errorf("the agent started with attributes %q and resources %q, which its files do not give; %s",
			agent.Attributes, agent.Resources, advice)}
	}
	r.enter(committed)
	if s, err := r.snapshot(agent); err == nil {
		_ = r.keepBaseline(s) // the next look at the agent tries again
	}
	return nil
}

// checkIdentity notices an ID that changed unasked, as after a reboot with the
// files half swapped.
func (r *run) checkIdentity(agent change.AgentView) error {
	if agent.AgentID != r.Restart.Old.AgentID && !r.Target.NewID {
		return abort{change.Failed, r.lostID(agent)}
	}
	return nil
}

// lostID puts the agent's new ID, if it has one yet, in the result.
func (r *run) lostID(agent change.AgentView) error {
	old := r.Restart.Old.AgentID
	if agent.AgentID != "" {
		r.Result.OldAgentID, r.Result.AgentID = old, agent.AgentID
	}
	return fmt.Errorf("the agent came back without its ID %s", old)
}

// runsWith reports whether the agent has the attributes and resources of s.
func runsWith(agent change.AgentView, s change.State) bool {
	// The agent reports only the fields that Mesos knows.
	wire, err := mesospb.FromResources(s.Resources)
	if err != nil {
		return false
	}
	known, err := mesospb.Resources(wire)
	return err == nil && agent.Attributes.Equal(s.Attributes) && agent.Resources.Equal(known)
}

// steady waits out any recovery, however long, and returns any other health.
func (r *run) steady(ctx context.Context) (health Health, err error) {
	err = poll(ctx, func() (bool, error) {
		if health = r.health(ctx); health == Recovering {
			return r.await(r.last.Step, "waiting for the agent to finish its recovery")
		}
		return true, nil
	})
	return health, err
}

func (r *run) stopAgent(ctx context.Context) error {
	if _, err := r.steady(ctx); err != nil {
		return err
	}
	r.renewHold(ctx)
	ctx, cancel := context.WithTimeout(ctx, r.stopTimeout())
	defer cancel()
	err := r.Service.Stop(ctx)
	if err == nil {
		err = r.awaitHealth(ctx, Down)
	}
	// Either way the agent may have had its signal.
	if err != nil && ctx.Err() != nil {
		r.Restart.StopBy = time.Now().Add(r.stopTimeout())
		return fmt.Errorf("the agent did not stop within %s", r.stopTimeout())
	} else if err != nil {
		r.Restart.StopBy = time.Now().Add(launchGrace)
		return fmt.Errorf("stop the agent: %w", err)
	}
	return nil
}

func (r *run) awaitHealth(ctx context.Context, want Health) error {
	return poll(ctx, func() (bool, error) { return r.Agent.Health(ctx) == want, nil })
}

// startAgent starts the agent and waits until it is up. A service manager's
// "active" is not consulted: it says that of an agent that exits in a loop.
func (r *run) startAgent(ctx context.Context) (change.AgentView, error) {
	_, err := os.Lstat(checkpoint.PendingResourcesFile(r.WorkDir))
	pending := err == nil
	agent, err := r.launch(ctx)
	if errors.Is(err, errExited) && (pending || r.Restart.Revival) {
		// That one has only committed what the stop cut short, or a service
		// manager that loops has launched it before our writes.
		agent, err = r.launch(ctx)
	}
	if errors.Is(err, errHung) {
		r.note("the agent hung before its recovery began, and was started again")
		if err = r.stopAgent(ctx); err == nil {
			agent, err = r.launch(ctx)
		}
	}
	return agent, err
}

func (r *run) launch(ctx context.Context) (change.AgentView, error) {
	watch := r.watchExit(r.Restart.Logs)
	startCtx, cancel := context.WithTimeout(ctx, r.startTimeout())
	defer cancel()
	if err := r.Service.Start(startCtx); err != nil {
		return change.AgentView{}, explain(fmt.Errorf("start the agent: %w", err), watch.reason(ctx))
	}
	r.probe = probe{}
	began := time.Now()
	giveUp, seen := began.Add(r.startTimeout()), false
	for {
		wait := portPoll
		switch r.health(ctx) {
		case Silent:
			return change.AgentView{}, errHung
		case Up:
			agent, err := r.Agent.Observe(ctx)
			if err == nil || time.Now().After(giveUp) {
				return agent, err
			}
			seen = true
		case Recovering:
			giveUp, seen = time.Now().Add(r.startTimeout()), true
			if time.Since(began) > r.startTimeout() {
				r.report(r.last.Step, "the agent has yet to finish its recovery, and a stop now would kill its command tasks; its log says whether it hangs")
			}
		case Down:
			if reason := watch.reason(ctx); seen || reason != "" {
				return change.AgentView{}, explain(errExited, reason)
			}
			if time.Now().After(giveUp) {
				return change.AgentView{}, fmt.Errorf("the agent did not answer within %s of its start", r.startTimeout())
			}
		}
		if seen {
			wait = min(quickPoll+time.Since(began)/100, time.Second)
		}
		if err := pause(ctx, wait); err != nil {
			return change.AgentView{}, err
		}
	}
}

// startDependents starts the services that stopped with the agent. The agent's change stands or falls without them.
func (r *run) startDependents(ctx context.Context) {
	if len(r.Restart.Dependents) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.startTimeout())
	defer cancel()
	if err := r.Service.StartDependents(ctx, r.Restart.Dependents); err != nil {
		r.note("start the services that stopped with the agent: " + err.Error())
	}
}
