package restart

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

func TestExitsAreHeldUntilTheAgentHasReregistered(t *testing.T) {
	withRig(t, func(g *rig) {
		g.register = func(*MasterView) bool {
			if g.starts > 0 && !g.held() {
				t.Error("the hold ended before the re-registration")
			}
			return true
		}
		if result := g.ends(Applied); len(result.Harmed) > 0 {
			t.Errorf("harmed: %v", result.Harmed)
		}
	})
}

func TestAHoldLastsThroughASlowRecovery(t *testing.T) {
	withRig(t, func(g *rig) {
		g.recovery = 10 * time.Minute
		g.onStep[StepConfirm] = func() {
			if !g.held() {
				t.Error("the hold ended while the agent was recovering")
			}
		}
		g.ends(Applied)
	})
}

func TestAnExitThatIsMisreportedOnceItIsReleasedIsNamed(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[StepConfirm] = func() {
			g.onHold = func(task TaskRef) error {
				g.fates[task.ID] = rigEnd{Fate{End: Misreported, Reason: "was late"}, time.Now().Add(time.Second)}
				return os.ErrProcessDone
			}
		}
		g.harmed(g.ends(Applied), "web.1 was late")
	})
}

func TestAMasterThatIsAwayDoesNotKeepExitsHeld(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[StepStart] = func() { g.leaderAt = time.Now().Add(time.Minute) }
		g.register = func(*MasterView) bool {
			if g.starts > 0 && g.held() {
				t.Error("the hold lasted until there was a leader")
			}
			return true
		}
		g.ends(Applied)
	})
}

func TestTheStopWaitsForAnExitThatWasTooQuickForTheHold(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onHold = func(task TaskRef) error {
			g.end(task.ID, "", time.Second)
			return os.ErrProcessDone
		}
		g.onStop = func(context.Context) error {
			if g.Executors.Fate(rigID, TaskRef{ID: "web.1"}).End == NotEnded {
				t.Error("the agent was stopped before it had checkpointed the end")
			}
			return nil
		}
		if result := g.ends(Applied); len(result.Harmed) > 0 {
			t.Errorf("harmed: %v", result.Harmed)
		}
	})
}

func TestATaskThatCannotBeHeldIsAffectedByAnAddition(t *testing.T) {
	agent := plainAgent(t, "rack:a", Task{ID: "job", Phase: Running, Framework: Framework{Checkpoint: true}, Unheld: "gdb has it"})
	for policy, want := range map[Action]Action{"": Wait, Wait: Wait, Keep: Keep, Evict: Evict} {
		plan, err := Target{Attributes: map[string][]string{"ssd": {"true"}}}.Estimate(agent, Policy{Tasks: policy})
		if err != nil || len(plan.Tasks) != 1 || plan.Tasks[0].Action != want || !strings.Contains(plan.Tasks[0].Reason, "gdb has it") {
			t.Errorf("under %q the plan has %+v: %v", policy, plan.Tasks, err)
		}
	}
	if plan, err := (Target{Role: &Role{Name: "web"}}).Estimate(agent, Policy{}); err != nil || len(plan.Tasks) > 0 {
		t.Errorf("with no restart the plan has %+v: %v", plan.Tasks, err)
	}
}

func TestAHoldThatFailsUnforeseenIsWaitedForUnlessTasksAreKept(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target, g.policy = Target{Attributes: patchBetween(nil, g.attrs("ssd:true"))}, Policy{}
		g.onHold = func(TaskRef) error { return errors.New("seccomp says no") }
		g.onStep[StepWait] = func() {
			if g.held() {
				t.Error("it waits for tasks that it holds")
			}
		}
		g.staysOpen(time.Minute)
		g.started(0)
		g.policy.Tasks = Keep
		g.ends(Applied, "seccomp says no")
	})
}

func TestAnIdleDockerExecutorRefusesADrainBeforeAnyTaskIsEnded(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target, g.policy = Target{Vacate: true}, Policy{Tasks: Evict}
		g.process.Executors = []Executor{{ID: "thermos", Docker: true}}
		plan, err := g.Preview(g.t.Context(), g.target, g.policy, rigMaster{g})
		if err != nil || !strings.Contains(strings.Join(plan.Warnings, ""), "thermos") {
			t.Errorf("for one that is busy the plan warns %q: %v", plan.Warnings, err)
		}
		g.process.Executors[0].Idle = true
		g.ends(Refused, "thermos", "cannot kill")
		g.serves(rigOld)
	})
}
