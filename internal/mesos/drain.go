package mesos

import (
	"cmp"
	"context"

	"github.com/attrctl/attrctl/change"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
)

// Drain kills the agent's tasks, each with its own grace period.
func (m *Master) Drain(ctx context.Context, agentID string) error {
	if err := m.checkVersions(ctx, agentID); err != nil {
		return err
	}
	return m.drain(ctx, agentID)
}

func (m *Master) drain(ctx context.Context, agentID string) error {
	return m.changeAgent(ctx, agentID, &master.Call{
		Type:       master.Call_DRAIN_AGENT,
		DrainAgent: &master.Call_DrainAgent{AgentID: mesos.AgentID{Value: agentID}},
	})
}

// Reactivate resumes offers, and clears a finished drain. It fails while the
// agent is draining, but has the master look at that drain again.
func (m *Master) Reactivate(ctx context.Context, agentID string) error {
	err := m.changeAgent(ctx, agentID, &master.Call{
		Type:            master.Call_REACTIVATE_AGENT,
		ReactivateAgent: &master.Call_ReactivateAgent{AgentID: mesos.AgentID{Value: agentID}},
	})
	switch {
	case says(err, "Agent is not deactivated"):
		return nil
	case says(err, "DRAINING"):
		return cmp.Or(m.repeatDrain(ctx, agentID), err)
	}
	return err
}

// repeatDrain ends a drain whose last tasks went with their framework, which the
// master does not notice. A repeat replaces the drain's options, so it is made
// only where they no longer matter.
func (m *Master) repeatDrain(ctx context.Context, agentID string) error {
	a, err := m.registration(ctx, agentID)
	if a == nil || a.Drain.State != change.Draining || a.Drain.Config.MarkGone || len(a.Used) > 0 {
		return err
	}
	return m.Drain(ctx, agentID)
}
