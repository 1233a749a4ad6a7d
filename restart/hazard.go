package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// hazardValidity is how long a status may repeat the service manager's answer.
// Asking takes a process, and a plan always asks afresh.
const hazardValidity = time.Minute

// A stopCheck is the service manager's answer at one moment.
type stopCheck struct {
	at     time.Time
	hazard string
}

// checkStop asks the service manager what a stop would do to the agent's tasks.
func (h *Host) checkStop(ctx context.Context, agent AgentView) (string, error) {
	checker, ok := h.Service.(StopChecker)
	if !ok {
		return "", nil
	}
	hazard, err := checker.CheckStop(ctx, agent.Flags)
	h.lastCheck.Store(&stopCheck{time.Now(), hazard})
	if errors.Is(err, context.DeadlineExceeded) {
		return "", unknown{fmt.Errorf("the agent's service manager does not answer: %w", err)}
	} else if err != nil {
		return "", fmt.Errorf("the agent cannot be restarted: %w", err)
	}
	return hazard, nil
}

// recentHazard is for estimates. What forbids any stop is left to the plan.
func (h *Host) recentHazard(ctx context.Context, agent AgentView) string {
	if last := h.lastCheck.Load(); last != nil && time.Since(last.at) < hazardValidity {
		return last.hazard
	}
	hazard, _ := h.checkStop(ctx, agent)
	return hazard
}

// survives reports whether a restart would lose none of the agent's tasks.
func (h *Host) survives(ctx context.Context, agent AgentView) bool {
	live := agent.Live()
	if len(live) == 0 {
		return true
	}
	if slices.ContainsFunc(live, func(t Task) bool { return t.Phase == Launching || !t.Framework.Checkpoint }) {
		return false
	}
	hazard, err := h.checkStop(ctx, agent)
	return hazard == "" && err == nil
}
