package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// endingLimit is how long the end of a task that was too quick for the hold
	// may take to reach the agent's checkpoint.
	endingLimit = 5 * time.Second
	// holdGrace is how long a hold waits for an agent that is up to re-register.
	// Such an agent keeps results until it has a master, so a longer hold gains nothing.
	holdGrace = 5 * time.Second
	// releaseLimit bounds the wait for a holder to go.
	releaseLimit = 5 * time.Second
)

var errUnreported = errors.New("its process has ended, and its executor has yet to say so")

// holdLimit is when a hold ends by itself. It covers a stop, and every attempt at a start.
func (h *Host) holdLimit() time.Duration { return h.stopTimeout() + undoAttempts*h.startTimeout() }

// hold keeps the exits of command tasks from their executors, which would not wait
// for an agent that is away. It returns why it could not, for each task that it could not.
func (r *run) hold(ctx context.Context, agentID string, tasks []TaskRef) map[TaskRef]error {
	ending, unheld := r.Executors.Hold(agentID, tasks, r.holdLimit())
	r.held = time.Now()
	// A stop would lose a result that is still on its way to the agent's disk.
	_ = poll(ctx, func() (bool, error) { // if ctx ends, what is left counts as unheld
		ending = r.unended(agentID, ending)
		return len(ending) == 0 || time.Since(r.held) > endingLimit || r.Agent.Health(ctx) != Up, nil
	})
	for _, task := range ending {
		unheld[task] = errUnreported
	}
	return unheld
}

// holdAsPlanned is hold before a change's first stop. If a task turns out not to
// be as the plan had it, that is noted for the next plan, and the answer is false.
func (r *run) holdAsPlanned(ctx context.Context, agent AgentView) bool {
	unheld := r.hold(ctx, agent.AgentID, atStake(agent))
	planned := true
	for _, t := range agent.Live() {
		why, failed := unheld[t.Ref()]
		if !failed || t.Unheld != "" || r.unheld[t.Ref()] != nil {
			continue
		}
		r.unheld[t.Ref()], planned = why, false
		r.note(fmt.Sprintf("the exit of task %q of %q could not be held: %v", t.ID, t.Framework.Name, why))
	}
	return planned && ctx.Err() == nil
}

// renewHold comes before every other stop, which no plan can put off.
func (r *run) renewHold(ctx context.Context) {
	r.Restart.Accounted = false
	if time.Since(r.held) > time.Second {
		r.hold(ctx, r.Restart.Old.AgentID, r.Restart.Tasks)
	}
}

func (r *run) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseLimit)
	defer cancel()
	r.held = time.Time{}
	if err := r.Executors.Release(ctx); err != nil {
		r.note(fmt.Sprintf("tasks that exit may be reported up to %s late, because their hold could not be ended: %v", r.holdLimit(), err))
	}
}

// unended leaves out the tasks whose end the agent has checkpointed.
func (r *run) unended(agentID string, tasks []TaskRef) []TaskRef {
	return slices.DeleteFunc(tasks, func(t TaskRef) bool { return r.Executors.Fate(agentID, t).Ended })
}

// atStake lists the tasks whose lives or results a stop could cost. The agent
// shows a task as ended a moment before it has checkpointed that.
func atStake(agent AgentView) []TaskRef {
	var tasks []TaskRef
	for _, t := range agent.Tasks {
		if t.Phase != Ended || t.Ref().NeedsHold && t.Framework.Checkpoint {
			tasks = append(tasks, t.Ref())
		}
	}
	return tasks
}
