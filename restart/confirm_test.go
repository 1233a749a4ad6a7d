package restart

import (
	"testing"
	"time"
)

// refuseNew has the master ignore an agent whose rack is b.
func (g *rig) refuseNew() {
	g.register = func(m *MasterView) bool { return m.Attributes.Map()["rack"] != "b" }
}

func TestNoReregistrationForTwoMinutesMeansRollback(t *testing.T) {
	withRig(t, func(g *rig) {
		g.refuseNew()
		began := time.Now()
		g.ends(RolledBack, "did not take the agent's new values")
		if took := time.Since(began); took < 2*time.Minute || took > 2*time.Minute+10*time.Second {
			g.t.Errorf("it took %s", took)
		}
		g.serves(rigOld)
	})
}

func TestNoLeaderNeverMeansRollback(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[StepStop] = func() { g.leaderAt = time.Now().Add(3 * time.Minute) }
		// The new leader takes its time as well.
		g.register = func(*MasterView) bool { return g.starts == 0 || time.Since(g.leaderAt) > 110*time.Second }
		g.ends(Applied)
		g.serves(rigNew)
		g.started(1)
	})
}

func TestAStaleMasterGetsOneMoreRestart(t *testing.T) {
	staleFor := func(g *rig, starts int) {
		g.register = func(m *MasterView) bool {
			if g.starts <= starts {
				m.Attributes = g.attrs(rigOld)
			}
			return true
		}
	}
	withRig(t, func(g *rig) {
		staleFor(g, 1)
		g.ends(Applied)
		g.serves(rigNew)
		g.started(2)
	})
	withRig(t, func(g *rig) {
		staleFor(g, 9)
		g.ends(RolledBack)
		g.serves(rigOld)
		g.started(3)
	})
}

func TestASlowMasterGetsNoExtraRestart(t *testing.T) {
	withRig(t, func(g *rig) {
		// It is late, and then shows the registration a moment before its values.
		due := time.Now().Add(time.Minute)
		g.register = func(m *MasterView) bool {
			if g.starts > 0 && time.Now().After(due) {
				g.listed.Since = m.Since
			}
			return g.starts == 0 || time.Since(due) > 3*time.Second
		}
		g.ends(Applied)
		g.started(1)
	})
}

func TestAnAgentThatKeepsExitingAfterItsRecoveryIsRolledBack(t *testing.T) {
	withRig(t, func(g *rig) {
		g.refuseNew()
		g.onStart = func(a AgentView) error {
			if a.Attributes.Equal(g.attrs(rigNew)) {
				g.exitAt = time.Now().Add(rigRecovery + time.Second)
			}
			return nil
		}
		began := time.Now()
		g.ends(RolledBack, "keeps exiting")
		if took := time.Since(began); took > 30*time.Second {
			g.t.Errorf("it took %s", took)
		}
		g.serves(rigOld)
	})
}

func TestManagedAttributesAreKeptWhileTheMasterIsAwaited(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[StepConfirm] = func() {
			g.writeFlag("attributes/rack", "a")
			g.process = nil
		}
		g.ends(Applied)
		g.serves(rigNew)
	})
}

func TestARollbackThatWasNotJournaledIsNotTakenForSuccess(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(StepConfirm)
		g.process = nil
		g.rename(rigSwaps, oldSide)
		g.ends(RolledBack, "old files")
		g.serves(rigOld)
	})
}

func TestAForbiddenReservationIsTakenBackBeforeTheResourcesUnderIt(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target = Target{Resources: "cpus:8", Role: &Role{Name: "web"}}
		g.onReserve = func(m Move) error {
			if m.To != nil && len(g.reserved) > 0 {
				return ErrDenied
			}
			g.tasks[0].Resources = nil // which leaves more to reserve
			return nil
		}
		g.ends(RolledBack, "refused")
		g.serves(rigOld)
		if len(g.reserved) > 0 {
			g.t.Errorf("%s stays reserved", g.reserved)
		}
	})
}
