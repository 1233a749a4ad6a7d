package mesos

import (
	"context"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
)

// EndingExecutors reports whether the agent is killing any executor. Until one has
// gone, only this count shows it: its tasks are listed as running.
func (a *Agent) EndingExecutors(ctx context.Context) (bool, error) {
	resp, err := a.call(ctx, &agent.Call{Type: agent.Call_GET_METRICS, GetMetrics: &agent.Call_GetMetrics{}})
	for _, m := range resp.GetGetMetrics().GetMetrics() {
		if m.Name == "slave/executors_terminating" {
			return m.GetValue() > 0, nil
		}
	}
	return false, err
}
