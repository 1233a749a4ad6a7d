package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/hold"
)

// hazardValidity is how long a status may repeat the service manager's answer.
// Asking takes a process, and a plan always asks afresh.
const hazardValidity = time.Minute

// A stopCheck is the service manager's answer at one moment.
type stopCheck struct {
	at     time.Time
	hazard string
}

// checkStop says what a stop would do to all of the agent's tasks alike.
func (h *Host) checkStop(ctx context.Context, agent change.AgentView) (hazard string, err error) {
	hazard, err = h.Service.CheckStop(ctx, agent.Flags)
	if hazard == "" && err == nil {
		hazard, err = h.hazardOfPastHarm(ctx, agent)
	}
	h.lastCheck.Store(&stopCheck{time.Now(), hazard})
	return hazard, err
}

// assess returns the agent's load with all that a stop would do to it filled in.
func (h *Host) assess(ctx context.Context, agent change.AgentView, unheld map[change.TaskRef]error) (change.Load, error) {
	load := agent.Load
	var err error
	if load.StopHazard, err = h.checkStop(ctx, agent); err == nil {
		load.Tasks, err = h.inspect(ctx, agent, unheld)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return load, unknown{fmt.Errorf("the agent's service manager does not answer: %w", err)}
	} else if err != nil {
		return load, fmt.Errorf("the agent cannot be restarted: %w", err)
	}
	return load, nil
}

// inspect returns the agent's tasks with what a stop would do to each.
func (h *Host) inspect(ctx context.Context, agent change.AgentView, unheld map[change.TaskRef]error) ([]change.Task, error) {
	tasks := h.Executors.Inspect(ctx, agent)
	for i, t := range tasks {
		if why := unheld[t.Ref()]; why != nil {
			tasks[i].Unheld = why.Error()
		}
	}
	return tasks, h.markDockerClients(ctx, tasks)
}

// markDockerClients finds the tasks of frameworks' own Docker executors. The agent
// keeps the `docker run` of each as its child, and that passes signals on.
func (h *Host) markDockerClients(ctx context.Context, tasks []change.Task) error {
	exposed := func(t change.Task) bool { return t.Docker && !t.Command }
	if !slices.ContainsFunc(tasks, exposed) {
		return nil
	}
	described, err := h.Service.Describe(ctx)
	for i, t := range tasks {
		if exposed(t) && described.SignalsChildren != "" {
			tasks[i].Hazard = "its executor's `docker run` would be signalled with the agent: " + described.SignalsChildren
		}
	}
	return err
}

// estimateStop is assess for a status, which must cost next to nothing. What
// forbids any stop, and all that takes a look at processes, is left to the plan.
func (h *Host) estimateStop(ctx context.Context, agent change.AgentView) change.Load {
	load := agent.Load
	if err := h.CheckSetUp(); err != nil {
		load.StopHazard = err.Error()
	} else if last := h.lastCheck.Load(); last != nil && time.Since(last.at) < hazardValidity {
		load.StopHazard = last.hazard
	} else {
		load.StopHazard, _ = h.checkStop(ctx, agent)
	}
	load.Tasks = slices.Clone(load.Tasks)
	for i, t := range load.Tasks {
		if hold.ErrUnsupported != nil && t.Ref().NeedsHold && agent.Flags["http_command_executor"] != "true" {
			load.Tasks[i].Unheld = hold.ErrUnsupported.Error()
		}
	}
	return load
}

// prepareStop reports whether another stop would lose none of the agent's tasks.
// If so it puts them on the ledger, once the last stop has been accounted for.
func (r *run) prepareStop(ctx context.Context, agent change.AgentView) bool {
	if r.check(ctx) != nil {
		return false
	}
	if len(agent.Live()) > 0 {
		// Harm that this change has done does not count. These tasks have outlived
		// the same stop, and a rollback that waited for them might never come.
		hazard, err := r.Service.CheckStop(ctx, agent.Flags)
		if err == nil {
			agent.Tasks, err = r.inspect(ctx, agent, r.unheld)
		}
		wouldBeLost := func(t change.Task) bool {
			return t.Phase == change.Launching || !t.Framework.Checkpoint || t.Hazard != ""
		}
		if err != nil || hazard != "" || slices.ContainsFunc(agent.Live(), wouldBeLost) {
			return false
		}
	}
	r.Restart.ledger = r.ledgerOf(agent)
	r.enter(r.Phase)
	return true
}
