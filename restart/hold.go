package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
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
func (r *run) hold(ctx context.Context, agentID string, tasks []change.TaskRef) map[change.TaskRef]error {
	ending, unheld := r.Executors.Hold(agentID, tasks, r.holdLimit())
	r.held = time.Now()
	// A stop would lose a result that is still on its way to the agent's disk.
	for _, task := range r.awaitEnds(ctx, agentID, ending) {
		unheld[task] = errUnreported
	}
	return unheld
}

// awaitEnds gives the agent a moment to checkpoint the ends of tasks that have
// exited, and returns those that it has not.
func (r *run) awaitEnds(ctx context.Context, agentID string, tasks []change.TaskRef) []change.TaskRef {
	began := time.Now()
	_ = poll(ctx, func() (bool, error) { // if ctx ends, what is left is returned
		tasks = r.unended(agentID, tasks)
		return len(tasks) == 0 || time.Since(began) > endingLimit || r.Agent.Health(ctx) != Up, nil
	})
	return tasks
}

// holdAsPlanned is hold before a change's first stop. If a task turns out not to
// be as the plan had it, that is noted for the next plan, and the answer is false.
func (r *run) holdAsPlanned(ctx context.Context, agent change.AgentView) bool {
	unheld := r.hold(ctx, agent.AgentID, atRisk(agent))
	planned := true
	for _, t := range agent.Live() {
		why, failed := unheld[t.Ref()]
		if !failed || t.Unheld != "" || r.unheld[t.Ref()] != nil {
			continue
		}
		if planned {
			r.note(fmt.Sprintf("the exits of some tasks could not be held, such as %q of %q: %v", t.ID, t.Framework.Name, why))
		}
		r.unheld[t.Ref()], planned = why, false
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

// extendHold keeps a hold from ending under an agent that is slow to recover.
func (r *run) extendHold() {
	if !r.held.IsZero() && time.Since(r.held) > r.holdLimit()/4 {
		r.Executors.Hold(r.Restart.Old.AgentID, r.Restart.Tasks, r.holdLimit())
		r.held = time.Now()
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
func (r *run) unended(agentID string, tasks []change.TaskRef) []change.TaskRef {
	return slices.DeleteFunc(tasks, func(t change.TaskRef) bool { return r.Executors.Fate(agentID, t).End != NotEnded })
}

// atRisk lists the tasks whose lives or results a stop could cost. The agent
// shows a task as ended a moment before it has checkpointed that.
func atRisk(agent change.AgentView) []change.TaskRef {
	var tasks []change.TaskRef
	for _, t := range agent.Tasks {
		if t.Phase != change.Ended || t.Ref().NeedsHold && t.Framework.Checkpoint {
			tasks = append(tasks, t.Ref())
		}
	}
	return tasks
}
