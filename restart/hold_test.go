package restart

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

func TestExitsAreHeldUntilTheAgentHasReregistered(t *testing.T) {
	withRig(t, func(g *rig) {
		g.register = func(*change.MasterView) bool {
			if g.starts > 0 && !g.held() {
				t.Error("the hold ended before the re-registration")
			}
			return true
		}
		if result := g.ends(change.Applied); len(result.Harmed) > 0 {
			t.Errorf("harmed: %v", result.Harmed)
		}
	})
}

func TestAHoldLastsThroughASlowRecovery(t *testing.T) {
	withRig(t, func(g *rig) {
		g.recovery = 10 * time.Minute
		g.onStep[change.StepConfirm] = func() {
			if !g.held() {
				t.Error("the hold ended while the agent was recovering")
			}
		}
		g.ends(change.Applied)
	})
}

func TestAnExitThatIsMisreportedOnceItIsReleasedIsNamed(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[change.StepConfirm] = func() {
			g.onHold = func(task change.TaskRef) error {
				g.fates[task.ID] = rigEnd{Fate{End: Misreported, Reason: "was late"}, time.Now().Add(time.Second)}
				return os.ErrProcessDone
			}
		}
		g.harmed(g.ends(change.Applied), "web.1 was late")
	})
}

func TestAMasterThatIsAwayDoesNotKeepExitsHeld(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[change.StepStart] = func() { g.leaderAt = time.Now().Add(time.Minute) }
		g.register = func(*change.MasterView) bool {
			if g.starts > 0 && g.held() {
				t.Error("the hold lasted until there was a leader")
			}
			return true
		}
		g.ends(change.Applied)
	})
}

func TestTheStopWaitsForAnExitThatWasTooQuickForTheHold(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onHold = func(task change.TaskRef) error {
			g.end(task.ID, "", time.Second)
			return os.ErrProcessDone
		}
		g.onStop = func(context.Context) error {
			if g.Executors.Fate(rigID, change.TaskRef{ID: "web.1"}).End == NotEnded {
				t.Error("the agent was stopped before it had checkpointed the end")
			}
			return nil
		}
		if result := g.ends(change.Applied); len(result.Harmed) > 0 {
			t.Errorf("harmed: %v", result.Harmed)
		}
	})
}

func TestAHoldThatFailsUnforeseenIsWaitedForUnlessTasksAreKept(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target, g.policy = change.Target{Attributes: flagstate.PatchBetween(nil, g.attrs("ssd:true"))}, change.Policy{}
		g.onHold = func(change.TaskRef) error { return errors.New("seccomp says no") }
		g.onStep[change.StepWait] = func() {
			if g.held() {
				t.Error("it waits for tasks that it holds")
			}
		}
		g.staysOpen(time.Minute)
		g.started(0)
		g.policy.Tasks = change.Keep
		g.ends(change.Applied, "seccomp says no")
	})
}

func TestAnIdleDockerExecutorRefusesADrainBeforeAnyTaskIsEnded(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target, g.policy = change.Target{Vacate: true}, change.Policy{Tasks: change.Evict}
		g.process.Executors = []change.Executor{{ID: "thermos", Docker: true}}
		plan, err := g.Preview(g.t.Context(), g.target, g.policy, rigMaster{g})
		if err != nil || !strings.Contains(strings.Join(plan.Warnings, ""), "thermos") {
			t.Errorf("for one that is busy the plan warns %q: %v", plan.Warnings, err)
		}
		g.process.Executors[0].Idle = true
		g.ends(change.Refused, "thermos", "cannot kill")
		g.serves(rigOld)
	})
}
