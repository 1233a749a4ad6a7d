package restart

import (
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// refuseNew has the master ignore an agent whose rack is b.
func (g *rig) refuseNew() {
	g.register = func(m *change.MasterView) bool { return m.Attributes.Map()["rack"] != "b" }
}

func TestNoReregistrationForTwoMinutesMeansRollback(t *testing.T) {
	withRig(t, func(g *rig) {
		g.refuseNew()
		began := time.Now()
		g.ends(change.RolledBack, "did not take the agent's new values")
		if took := time.Since(began); took < 2*time.Minute || took > 2*time.Minute+10*time.Second {
			g.t.Errorf("it took %s", took)
		}
		g.serves(rigOld)
	})
}

func TestNoLeaderNeverMeansRollback(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[change.StepStop] = func() { g.leaderAt = time.Now().Add(3 * time.Minute) }
		// The new leader takes its time as well.
		g.register = func(*change.MasterView) bool { return g.starts == 0 || time.Since(g.leaderAt) > 110*time.Second }
		g.ends(change.Applied)
		g.serves(rigNew)
		g.started(1)
	})
}

func TestAStaleMasterGetsOneMoreRestart(t *testing.T) {
	staleFor := func(g *rig, starts int) {
		g.register = func(m *change.MasterView) bool {
			if g.starts <= starts {
				m.Attributes = g.attrs(rigOld)
			}
			return true
		}
	}
	withRig(t, func(g *rig) {
		staleFor(g, 1)
		g.ends(change.Applied)
		g.serves(rigNew)
		g.started(2)
	})
	withRig(t, func(g *rig) {
		staleFor(g, 9)
		g.ends(change.RolledBack)
		g.serves(rigOld)
		g.started(3)
	})
}

func TestASlowMasterGetsNoExtraRestart(t *testing.T) {
	withRig(t, func(g *rig) {
		// It is late, and then shows the registration a moment before its values.
		due := time.Now().Add(time.Minute)
		g.register = func(m *change.MasterView) bool {
			if g.starts > 0 && time.Now().After(due) {
				g.listed.Since = m.Since
			}
			return g.starts == 0 || time.Since(due) > 3*time.Second
		}
		g.ends(change.Applied)
		g.started(1)
	})
}

func TestAnAgentThatKeepsExitingAfterItsRecoveryIsRolledBack(t *testing.T) {
	withRig(t, func(g *rig) {
		g.refuseNew()
		g.onStart = func(a change.AgentView) error {
			if a.Attributes.Equal(g.attrs(rigNew)) {
				g.exitAt = time.Now().Add(rigRecovery + time.Second)
			}
			return nil
		}
		began := time.Now()
		g.ends(change.RolledBack, "keeps exiting")
		if took := time.Since(began); took > 30*time.Second {
			g.t.Errorf("it took %s", took)
		}
		g.serves(rigOld)
	})
}

func TestManagedAttributesAreKeptWhileTheMasterIsAwaited(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[change.StepConfirm] = func() {
			g.writeFlag("attributes/rack", "a")
			g.process = nil
		}
		g.ends(change.Applied)
		g.serves(rigNew)
	})
}

func TestARollbackThatWasNotJournaledIsNotTakenForSuccess(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepConfirm)
		g.process = nil
		g.rename(rigSwaps, swap.Old)
		g.ends(change.RolledBack, "old files")
		g.serves(rigOld)
	})
}

func TestAForbiddenReservationIsTakenBackBeforeTheResourcesUnderIt(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target = change.Target{Resources: "cpus:8", Role: &change.Role{Name: "web"}}
		g.onReserve = func(m change.ReserveCall) error {
			if m.To != nil && len(g.reserved) > 0 {
				return change.ErrDenied
			}
			g.tasks[0].Resources = nil // which leaves more to reserve
			return nil
		}
		g.ends(change.RolledBack, "refused")
		g.serves(rigOld)
		if len(g.reserved) > 0 {
			g.t.Errorf("%s stays reserved", g.reserved)
		}
	})
}
