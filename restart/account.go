package restart

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

const (
	// accountLimit is how long the agent gets to show what became of each task.
	accountLimit = 30 * time.Second
	// harmsKept bounds a result.
	harmsKept = 100
)

// A ledger is the tasks for which a restart has to account.
type ledger struct {
	// Tasks were live before a stop, and have not been seen to end.
	Tasks []change.TaskRef `json:"tasks,omitempty"`
	// Risked are those whose plan said that their exit could not be held.
	Risked []change.TaskRef `json:"risked,omitempty"`
	// Accounted is true once Tasks have been seen to run on after the latest stop.
	Accounted bool `json:"accounted,omitempty"`
	// Boot is the boot of the host in which they ran.
	Boot string `json:"boot,omitempty"`
}

// ledgerOf is for an agent that is about to be stopped.
func (r *run) ledgerOf(agent change.AgentView) ledger {
	l := ledger{Boot: r.boot()}
	for _, t := range agent.Live() {
		l.Tasks = append(l.Tasks, t.Ref())
		if t.Unheld != "" {
			l.Risked = append(l.Risked, t.Ref())
		}
	}
	l.Tasks = r.unended(agent.AgentID, l.Tasks)
	return l
}

func (h *Host) boot() string {
	id, _ := os.ReadFile(checkpoint.BootIDFile(h.WorkDir)) // not every system has one
	return string(id)
}

// account ends the hold, and names in the result each task that was there before
// the stop and has neither run on nor ended by itself. It fails only if ctx ends.
func (r *run) account(ctx context.Context) error {
	// With the agent down, the hold is left to save the results for a start by hand.
	if r.Result.Outcome == change.Failed && r.Agent.Health(ctx) == Down {
		return r.check(ctx)
	}
	var exited []change.TaskRef
	if !r.held.IsZero() {
		// Until their executors have reaped them, the agent shows these as running.
		exited, _ = r.Executors.Hold(r.Restart.Old.AgentID, r.Restart.Tasks, r.holdLimit())
	}
	r.release(ctx)
	r.awaitEnds(ctx, r.Restart.Old.AgentID, exited)
	return r.check(ctx)
}

// check is account with the hold left on.
func (r *run) check(ctx context.Context) error {
	rec := r.Restart
	if rec.Accounted || len(rec.Tasks) == 0 {
		return nil
	}
	began := time.Now()
	return poll(ctx, func() (bool, error) {
		late := time.Since(began) > accountLimit
		agent, err := r.observeAgent(ctx)
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case err != nil && (late || r.Result.Outcome == change.Failed && r.Agent.Health(ctx) == Down):
			for _, t := range r.writeOff() {
				r.harmed(t, "may be lost, because the agent is down or cannot be read")
			}
		case err != nil:
			return r.await(r.last.Step, err.Error())
		case agent.KillingExecutors && !late:
			// It kills the executors that did not reconnect only as its recovery ends.
			return false, nil
		case r.boot() != rec.Boot:
			for _, t := range r.writeOff() {
				r.harmed(t, "was lost when the host rebooted")
			}
		case agent.AgentID != rec.Old.AgentID:
			for _, t := range r.writeOff() {
				r.killed(ctx, agent, t, "was lost with the agent's ID")
			}
		default:
			rec.Accounted = r.tally(ctx, agent, late)
			return rec.Accounted, nil
		}
		return true, nil
	})
}

// tally takes the tasks that have ended off the ledger, and reports whether the
// agent shows all the others as running on.
func (r *run) tally(ctx context.Context, agent change.AgentView, late bool) bool {
	live := map[[2]string]bool{}
	for _, t := range agent.Live() {
		live[[2]string{t.Framework.ID, t.ID}] = true
	}
	frameworks := sync.OnceValues(func() ([]change.Framework, error) { return r.link.Master.Frameworks(ctx, agent.AgentID) })
	settled := true
	r.Restart.Tasks = slices.DeleteFunc(r.Restart.Tasks, func(t change.TaskRef) bool {
		switch fate := r.Executors.Fate(agent.AgentID, t); fate.End {
		case OwnEnd:
		case Misreported:
			r.harmed(t, fate.Reason)
		case Killed:
			r.killed(ctx, agent, t, fate.Reason)
		case Unrecorded:
			listed, err := frameworks()
			if err != nil && !late {
				settled = false
				return false
			}
			// A framework that the master no longer lists has been torn down.
			if err != nil || slices.ContainsFunc(listed, func(f change.Framework) bool { return f.ID == t.FrameworkID }) {
				r.killed(ctx, agent, t, "was ended by a shutdown of the agent, as SIGUSR1 causes")
			}
		case NotEnded:
			if running := live[[2]string{t.FrameworkID, t.ID}]; running || !late {
				settled = settled && running
				return false
			}
			r.killed(ctx, agent, t, "is no longer known to the agent, which has no record of its end")
		}
		return true
	})
	return settled
}

// checkAbsence names the tasks of an agent that the master had given up on. They run
// on, but their frameworks were told otherwise. Such an agent is admitted afresh, as
// any other is only by a new leader.
func (r *run) checkAbsence(ctx context.Context, master change.MasterView) error {
	rec := r.Restart
	if len(rec.Tasks) == 0 || r.Result.AgentID != rec.Old.AgentID || !master.Admitted.After(rec.Since) {
		return nil
	}
	master, err := r.link.Master.Observe(ctx, rec.Old.AgentID, true)
	if err == nil && !master.Elected.IsZero() && master.Elected.Before(rec.Since) {
		for _, t := range rec.Tasks {
			r.harmed(t, "was reported lost or unreachable, because the agent was away past the master's ping timeout")
		}
		rec.Tasks = nil
	}
	return err
}

// writeOff empties the ledger, and returns the tasks that did not end by themselves.
func (r *run) writeOff() []change.TaskRef {
	lost := slices.DeleteFunc(r.Restart.Tasks, func(t change.TaskRef) bool { return r.Executors.Fate(r.Restart.Old.AgentID, t).End == OwnEnd })
	r.Restart.Tasks = nil
	return lost
}

// killed is harmed for a task that the stop itself is taken to have cost.
func (r *run) killed(ctx context.Context, agent change.AgentView, t change.TaskRef, reason string) {
	r.harmed(t, reason)
	// A risk that the plan named, or a long absence, says nothing about the next stop.
	if !slices.Contains(r.Restart.Risked, t) && time.Since(r.Restart.At) < r.holdLimit() {
		r.recordHarm(ctx, agent, t)
	}
}

func (r *run) harmed(t change.TaskRef, reason string) {
	if len(r.Result.Harmed) == harmsKept {
		r.note(fmt.Sprintf("more than %d tasks were harmed, and only those are listed", harmsKept))
		return
	}
	r.Result.Harmed = append(r.Result.Harmed, change.Harm{Task: t.ID, Framework: t.Framework, Reason: reason})
}
