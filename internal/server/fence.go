package server

import (
	"context"

	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/restart"
)

// A fencedMaster makes a fenced write ahead of each call that changes the
// master. The control plane does so only for a node's verbs, and not for cordons,
// released grants, top-ups, quotas or weights.
type fencedMaster struct {
	*mesos.Master
	term interface {
		Fence() error
		Context() context.Context
	}
}

// verbKey marks the context of a node's verb, which needs no second write.
type verbKey struct{}

func (m fencedMaster) fenced(ctx context.Context, call func(context.Context) error) error {
	if ctx.Value(verbKey{}) == nil {
		if err := m.term.Fence(); err != nil {
			return err
		}
	}
	// A call that is still looking for the master must not outlast the term.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.term.Context(), cancel)()
	return call(ctx)
}

func (m fencedMaster) Deactivate(ctx context.Context, agentID string) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.Deactivate(ctx, agentID) })
}

func (m fencedMaster) Drain(ctx context.Context, agentID string) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.Drain(ctx, agentID) })
}

func (m fencedMaster) Reserve(ctx context.Context, agentID string, move restart.Move) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.Reserve(ctx, agentID, move) })
}

func (m fencedMaster) Reactivate(ctx context.Context, agentID string) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.Reactivate(ctx, agentID) })
}

func (m fencedMaster) SetQuota(ctx context.Context, role string, guarantees, limits map[string]float64, force bool) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.SetQuota(ctx, role, guarantees, limits, force) })
}

func (m fencedMaster) SetWeight(ctx context.Context, role string, weight float64) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.SetWeight(ctx, role, weight) })
}
