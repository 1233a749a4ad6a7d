package restart

import "testing"

func TestAnAgentIsUnprovenWithoutItsCheckpoint(t *testing.T) {
	withRig(t, func(g *rig) {
		if st := g.Status(t.Context()); st.NoCheckpoint {
			t.Errorf("its own agent is unproven: %s", st.Problem)
		}
		elsewhere := &Host{Agent: g.Agent, Layout: g.Layout, Service: g.Service, WorkDir: t.TempDir(), StateDir: t.TempDir()}
		if st := elsewhere.Status(t.Context()); !st.NoCheckpoint || st.Problem == "" {
			t.Errorf("another host's status is %+v", st)
		}
	})
}
