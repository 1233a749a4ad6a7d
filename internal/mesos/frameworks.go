package mesos

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/mesos/mesos-go/api/v1/lib/master"
	"golang.org/x/sync/semaphore"

	"github.com/attrctl/attrctl/change"
)

// frameworkReads lets all who are waiting share one read. Nobody gets one that
// began before they asked, since it could lack a framework that matters to them.
type frameworkReads struct {
	begun atomic.Uint64
	// turn guards the latest read that succeeded, and its number.
	turn   *semaphore.Weighted
	latest []change.Framework
	number uint64
}

// Frameworks lists them all. Any framework may be offered
// any agent, and one that is disconnected may return.
func (m *Master) Frameworks(ctx context.Context, _ string) ([]change.Framework, error) {
	f := &m.frameworks
	before := f.begun.Load()
	if err := f.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.turn.Release(1)
	if f.number <= before {
		number := f.begun.Add(1)
		all, err := m.readFrameworks(ctx)
		if err != nil {
			return nil, err
		}
		f.latest, f.number = all, number
	}
	return slices.Clone(f.latest), nil
}

func (m *Master) readFrameworks(ctx context.Context) ([]change.Framework, error) {
	resp, err := m.call(ctx, &master.Call{Type: master.Call_GET_FRAMEWORKS})
	var all []change.Framework
	for _, f := range resp.GetGetFrameworks().GetFrameworks() {
		id := f.FrameworkInfo.GetID().GetValue()
		all = append(all, change.Framework{ID: id, Name: cmp.Or(f.FrameworkInfo.Name, id), Checkpoint: f.FrameworkInfo.GetCheckpoint()})
	}
	return all, err
}
