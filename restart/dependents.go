package restart

import (
	"context"
	"fmt"
)

// dependents names the services that a stop of the agent would take down with it.
func (h *Host) dependents(ctx context.Context) ([]string, error) {
	keeper, ok := h.Service.(DependentKeeper)
	if !ok {
		return nil, nil
	}
	names, err := keeper.Dependents(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the services that stop with the agent: %w", err)
	}
	return names, nil
}

// startDependents starts those services again. The agent's change stands or falls without them.
func (r *run) startDependents(ctx context.Context) {
	keeper, ok := r.Service.(DependentKeeper)
	if !ok || len(r.Restart.Dependents) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.startTimeout())
	defer cancel()
	if err := keeper.StartDependents(ctx, r.Restart.Dependents); err != nil {
		r.note("start the services that stopped with the agent: " + err.Error())
	}
}
