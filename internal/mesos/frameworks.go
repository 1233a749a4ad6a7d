package mesos

import (
	"cmp"
	"context"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/restart"
)

// Frameworks implements restart.FrameworkLister. Any framework may be offered
// any agent, and one that is disconnected may return.
func (m *Master) Frameworks(ctx context.Context, _ string) ([]restart.Framework, error) {
	resp, err := m.call(ctx, &master.Call{Type: master.Call_GET_FRAMEWORKS})
	var all []restart.Framework
	for _, f := range resp.GetGetFrameworks().GetFrameworks() {
		id := f.FrameworkInfo.GetID().GetValue()
		all = append(all, restart.Framework{ID: id, Name: cmp.Or(f.FrameworkInfo.Name, id), Checkpoint: f.FrameworkInfo.GetCheckpoint()})
	}
	return all, err
}
