package restart

import (
	"context"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
)

// rigHooks has one hook, which takes a minute.
type rigHooks struct {
	end      HookStage
	id       string
	ended    time.Time
	runs     int
	downTill time.Time
}

func (*rigHooks) Names() []string                     { return []string{"patch"} }
func (h *rigHooks) ShuttingDown(context.Context) bool { return time.Now().Before(h.downTill) }

func (h *rigHooks) Start(_ context.Context, id, _ string) error {
	h.id, h.ended = id, time.Now().Add(time.Minute)
	h.runs++
	return nil
}

func (h *rigHooks) Look(id string) (HookState, error) {
	switch {
	case id != h.id:
		return HookState{Stage: HookNotStarted}, nil
	case time.Now().Before(h.ended):
		return HookState{Stage: HookRunning}, nil
	}
	return HookState{Stage: h.end, Why: "is " + string(h.end), Output: "patched", Ended: h.ended}, nil
}

// withHook runs test on an empty node whose hook ends so.
func withHook(t *testing.T, end HookStage, test func(*rig, *rigHooks)) {
	t.Helper()
	withRig(t, func(g *rig) {
		hooks := &rigHooks{end: end}
		g.Hooks, g.tasks = hooks, nil
		g.target, g.policy = change.Target{Hook: "patch", Operation: "op-1"}, change.Policy{}
		test(g, hooks)
	})
}

// ran fails unless the hook has run so often, and the agent is in service or not.
func (g *rig) ran(hooks *rigHooks, runs int, inService bool) {
	g.t.Helper()
	if hooks.runs != runs || g.listed.Deactivated == inService {
		g.t.Errorf("the hook ran %d times, and deactivated is %v", hooks.runs, g.listed.Deactivated)
	}
}

// comeBack reboots the host, which takes two minutes.
func (g *rig) comeBack() {
	g.reboot()
	time.Sleep(2 * time.Minute)
	g.check(g.Service.Start(g.t.Context()))
}

func TestAHookRunsOnceThroughCrashesAndOnlyOnAnEmptyNode(t *testing.T) {
	withHook(t, HookSucceeded, func(g *rig, hooks *rigHooks) {
		g.tasks = []change.Task{{ID: "web.1", Phase: change.Running}}
		g.staysOpen(time.Minute)
		g.ran(hooks, 0, false)
		g.tasks = nil
		g.crashAt(change.StepHook)
		g.staysOpen(30 * time.Second)
		g.crashAt(change.StepReturn)
		if run := g.ends(change.Applied).Hook; !run.Done || run.Output != "patched" {
			t.Errorf("the result has %+v", run)
		}
		g.ran(hooks, 1, true)
	})
}

func TestAHookThatTheHostLacksIsRefusedBeforeAnythingIsTouched(t *testing.T) {
	withHook(t, HookSucceeded, func(g *rig, hooks *rigHooks) {
		g.target.Hook = "pacth"
		g.ends(change.Refused, `no hook "pacth", only patch`)
		g.ran(hooks, 0, true)
	})
}

func TestAHookThatFailsOrIsKilledLeavesTheNodeOutOfService(t *testing.T) {
	for _, end := range []HookStage{HookFailed, HookInterrupted} {
		withHook(t, end, func(g *rig, hooks *rigHooks) {
			g.onStep[change.StepHook] = g.comeBack // a hook may restart the agent itself
			g.ends(change.Failed, string(end))
			g.ran(hooks, 1, false)
		})
	}
}

func TestAHookThatEndsWithNodeagentHasSucceededOnlyIfTheAgentEndedToo(t *testing.T) {
	withHook(t, HookInterrupted, func(g *rig, hooks *rigHooks) {
		g.staysOpen(30 * time.Second)
		time.Sleep(time.Minute)
		g.ends(change.Failed, "has not rebooted")
		g.ran(hooks, 1, false)
	})
	withHook(t, HookInterrupted, func(g *rig, hooks *rigHooks) {
		g.staysOpen(30 * time.Second)
		g.comeBack()
		g.ends(change.Applied, "the hook's own reboot")
		g.ran(hooks, 1, true)
	})
}

func TestAFailedHookIsNotMadeGoodByAReboot(t *testing.T) {
	withHook(t, HookFailed, func(g *rig, hooks *rigHooks) {
		g.staysOpen(30 * time.Second)
		g.comeBack()
		if g.ends(change.Failed, "is failed").Hook.Done {
			t.Error("a retry would not run the hook again")
		}
		g.ran(hooks, 1, false)
	})
}

func TestANodeStaysOutOfServiceForARebootThatFollowsItsHook(t *testing.T) {
	withHook(t, HookSucceeded, func(g *rig, hooks *rigHooks) {
		g.staysOpen(time.Minute + rebootDelay - time.Second)
		g.ran(hooks, 1, false)
		hooks.downTill = time.Now().Add(6 * time.Minute)
		g.staysOpen(5 * time.Minute)
		g.ran(hooks, 1, false)
		g.writeFlag("attributes/rack", "b")
		g.comeBack()
		if result := g.ends(change.Applied); result.OldAgentID != rigID || result.AgentID == rigID {
			t.Errorf("the ID went from %q to %q", result.OldAgentID, result.AgentID)
		}
		g.ran(hooks, 1, true)
	})
}

func TestAnAgentThatDoesNotReturnFailsAndARetryDoesNotRunTheHookAgain(t *testing.T) {
	withHook(t, HookSucceeded, func(g *rig, hooks *rigHooks) {
		g.onStep[change.StepReturn] = func() {
			g.register = func(*change.MasterView) bool { return false }
			g.comeBack()
		}
		g.ends(change.Failed, "not back 30m0s after", "has not registered")
		g.ran(hooks, 1, false)
		g.register = nil
		if result, err := g.try(g.t.Context(), "c2"); err != nil || result.Outcome != change.Applied {
			t.Errorf("the retry ended %s %q: %v", result.Outcome, result.Error, err)
		}
		g.ran(hooks, 1, true)
	})
}

func TestAnUncordonWaitsForAnAgentThatIsBooting(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target, g.listed.Deactivated = change.Target{Activate: true}, true
		g.reboot()
		g.staysOpen(4 * time.Minute)
		g.comeBack()
		g.ends(change.Applied)
		g.serves(rigOld)
	})
	withRig(t, func(g *rig) {
		g.target = change.Target{Activate: true}
		g.reboot()
		g.ends(change.Refused, "not running", "5m0s")
	})
}

func TestAHookThatACrashKeptFromBeginningNeedsItsNodeStillEmpty(t *testing.T) {
	withHook(t, HookSucceeded, func(g *rig, hooks *rigHooks) {
		g.crashAt(change.StepHook)
		*hooks = rigHooks{end: HookSucceeded}
		g.tasks = []change.Task{{ID: "web.1", Phase: change.Running}}
		g.ends(change.Failed, "has not been run", "1 task while")
		g.ran(hooks, 0, false)
	})
}

func TestAHookWhoseRecordIsRemovedIsNotBegunAgain(t *testing.T) {
	withHook(t, HookSucceeded, func(g *rig, hooks *rigHooks) {
		g.Hooks = unrecordedHooks{hooks}
		g.ends(change.Failed, "its record has been removed")
		g.ran(hooks, 1, false)
	})
}

// unrecordedHooks has a hook that wipes the state directory.
type unrecordedHooks struct{ *rigHooks }

func (unrecordedHooks) Look(string) (HookState, error) { return HookState{Stage: HookNotStarted}, nil }
