package mesos

import (
	"context"
	"fmt"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// Version returns the leader's release of Mesos.
func (m *Master) Version(ctx context.Context) (string, error) {
	resp, err := m.call(ctx, &master.Call{Type: master.Call_GET_VERSION})
	return resp.GetGetVersion().GetVersionInfo().Version, err
}

// checkVersions goes before the two calls that Mesos 1.9 gets wrong. Its master
// takes a move between roles for a new reservation, and its agent aborts on one.
// Its agent may also never clear a drain.
func (m *Master) checkVersions(ctx context.Context, agentID string) error {
	version, err := m.Version(ctx)
	if err != nil {
		return err
	}
	if checkpoint.CheckVersion(version) != nil {
		return unsupported{fmt.Errorf("the master runs Mesos %q, under which no agent can be changed safely; upgrade it", version)}
	}
	a, err := m.registration(ctx, agentID)
	if err != nil {
		return err
	}
	if a == nil {
		return fmt.Errorf("agent %s is not registered with the leading master", agentID)
	}
	if err := checkpoint.CheckVersion(a.Version); err != nil {
		return unsupported{err}
	}
	return nil
}

// unsupported is a refusal of our own, which lasts as one of the master's does.
type unsupported struct{ error }

func (unsupported) Is(target error) bool { return target == change.ErrDenied }
