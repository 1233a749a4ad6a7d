package restart

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

// crashOnEdit leaves the agent down on an edit that its checkpoint lacks.
func (g *rig) crashOnEdit() {
	_, err := rigMaster{g}.Observe(g.t.Context(), rigID, false)
	g.check(err)
	g.process = nil
	g.writeFlag("attributes/rack", "b")
	g.check(g.Service.Start(g.t.Context()))
	g.starts = 0
}

func (g *rig) revives(want change.Outcome, words ...string) {
	g.t.Helper()
	result, err := g.Revive(g.t.Context(), "c1", g.newLink(), false)
	g.check(err)
	if result.Outcome != want {
		g.t.Fatalf("the revival ended %s: %s", result.Outcome, result.Error)
	}
	for _, w := range words {
		if !strings.Contains(result.Error, w) {
			g.t.Errorf("%q is missing from %q", w, result.Error)
		}
	}
}

func TestRevivalOutlastsATurnThatBeganOnTheOldCheckpoint(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashOnEdit()
		g.onStep[change.StepWrite] = func() {
			g.process, g.upAt, g.exitAt = &change.AgentView{}, time.Now().Add(time.Hour), time.Now().Add(time.Second)
		}
		g.revives(change.Applied)
		g.serves("old:yes;rack:b")
		g.started(1)
	})
}

func TestRevivalIsAppliedOnlyOnceTheMasterHasTheAgent(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashOnEdit()
		taken := time.Now().Add(time.Minute)
		g.register = func(*change.MasterView) bool { return time.Now().After(taken) }
		g.revives(change.Applied)
		if time.Now().Before(taken) {
			t.Error("it was applied before the master had taken the agent")
		}
	})
}

func TestRevivalWithNoMasterStartsTheAgentAndStaysOpen(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashOnEdit()
		g.leaderAt = time.Now().Add(time.Minute)
		if _, err := g.Revive(g.t.Context(), "c1", g.newLink(), false); !errors.Is(err, errUnconfirmed) || g.Agent.Health(t.Context()) != Up {
			t.Fatalf("the revival ended with %v", err)
		}
		time.Sleep(time.Minute)
		g.ends(change.Applied)
		g.serves("old:yes;rack:b")
		g.started(1)
	})
}

func TestRevivalRollsBackAnEditThatTheAgentRejects(t *testing.T) {
	withRig(t, func(g *rig) {
		g.writeFlag("resources", "cpus:8")
		g.crashOnEdit()
		g.rejectNew()
		g.revives(change.RolledBack, "the agent exited")
		g.serves(rigOld)
		if saved, _ := filepath.Glob(filepath.Join(g.StateDir, "rejected", "*", "*")); len(saved) != 2 {
			t.Errorf("saved %v, want both edits", saved)
		}
		if g.stops > 0 {
			t.Error("an agent that was never seen up was stopped")
		}
	})
}

func TestRevivalRollsBackWhatTheMasterNeverTakes(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashOnEdit()
		g.register = func(m *change.MasterView) bool { return m.Attributes.Map()["rack"] != "b" }
		g.revives(change.RolledBack, "did not take")
		g.serves(rigOld)
	})
}

func TestRevivalIsTakenUpAfterACrash(t *testing.T) {
	for _, step := range []change.Step{change.StepWrite, change.StepStart, change.StepConfirm} {
		withRig(t, func(g *rig) {
			g.crashOnEdit()
			g.crashIn(step, func() { _, _ = g.Revive(g.t.Context(), "c1", g.newLink(), false) })
			g.ends(change.Applied)
			g.serves("old:yes;rack:b")
		})
	}
}

// withGPUs restarts the agent as one that detects two.
func (g *rig) withGPUs() {
	g.process = nil
	g.detected = g.detected.Plus(g.resources("gpus:2"))
	g.link(rigID, g.attrs(rigOld), g.resources("cpus:4").Plus(g.detected))
	g.onStart = func(a change.AgentView) error {
		if strings.Contains(a.Flags[flagstate.Resources], "gpus") {
			return errors.New("The `gpus` resource cannot be set without also setting `--nvidia_gpu_devices`")
		}
		return nil
	}
	g.writeFlag("isolation", "cgroups/devices,filesystem/linux,gpu/nvidia")
	g.check(g.Service.Start(g.t.Context()))
	time.Sleep(time.Hour)
}

func TestRevivalKeepsTheGPUsThatTheAgentDetects(t *testing.T) {
	for _, shown := range []bool{true, false} {
		withRig(t, func(g *rig) {
			g.withGPUs()
			if !shown {
				g.check(os.Remove(g.flagPath("isolation")))
			}
			g.crashOnEdit()
			g.revives(change.Applied)
			g.serves("old:yes;rack:b")
			if _, saved, _ := g.readCheckpoint(); saved.Resources.Scalar("gpus") != 2 {
				t.Errorf("the checkpoint has %s", saved.Resources)
			}
		})
	}
}

func TestARolledBackRevivalDoesNotNameDetectedGPUs(t *testing.T) {
	withRig(t, func(g *rig) {
		g.withGPUs()
		g.writeFlag("resources", "cpus:8")
		g.crashOnEdit()
		g.register = func(m *change.MasterView) bool { return m.Total.Scalar("cpus") == 4 }
		g.revives(change.RolledBack)
		g.serves(rigOld)
	})
}

func TestAChangeThatWouldNameDetectedGPUsIsRefused(t *testing.T) {
	for words, target := range map[string]change.Target{
		"nvidia_gpu_devices": {Resources: "gpus:1"},
		"choose another":     {Role: &change.Role{Name: "gpus", Resources: "cpus:1", Static: true}},
	} {
		withRig(t, func(g *rig) {
			g.withGPUs()
			g.target = target
			g.ends(change.Refused, words)
			g.started(1)
		})
	}
}

func TestARollbackThatFixesDetectedSizesLeavesGPUsDetected(t *testing.T) {
	withRig(t, func(g *rig) {
		g.withGPUs()
		g.onStep[change.StepWrite] = func() { g.detected = g.detected.Plus(g.resources("disk:5")) }
		g.ends(change.RolledBack, "is now fixed in its flags")
		g.serves(rigOld)
	})
}
