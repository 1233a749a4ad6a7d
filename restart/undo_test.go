package restart

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

func TestAnAgentThatWasDeactivatedStaysSo(t *testing.T) {
	for _, want := range []change.Outcome{change.Applied, change.RolledBack} {
		withRig(t, func(g *rig) {
			if g.listed.Deactivated = true; want == change.RolledBack {
				g.rejectNew()
			}
			g.crashAt(change.StepStart)
			if g.ends(want); !g.listed.Deactivated {
				g.t.Errorf("a change that ended %s reactivated the agent", want)
			}
		})
	}
}

func TestAForeignEditIsNeverOverwritten(t *testing.T) {
	t.Run("that changes no value", func(t *testing.T) {
		withRig(t, func(g *rig) {
			g.onStep[change.StepWrite] = func() { g.writeFlag("attributes/rack", "a\n") }
			g.ends(change.RolledBack, "edited by someone else")
			g.serves(rigOld)
			if data, _ := os.ReadFile(g.flagPath("attributes/rack")); string(data) != "a\n\n" {
				g.t.Errorf("the file holds %q", data)
			}
		})
	})
	for name, want := range map[string]string{"rack": "old:yes;rack:z", "zone": rigOld + ";zone:z"} {
		t.Run("to "+name, func(t *testing.T) {
			withRig(t, func(g *rig) {
				g.onStep[change.StepWrite] = func() { g.writeFlag("attributes/"+name, "z") }
				g.ends(change.Failed, "someone edited", name)
				g.serves(want)
			})
		})
	}
	t.Run("to resources", func(t *testing.T) {
		withRig(t, func(g *rig) {
			g.onStep[change.StepWrite] = func() { g.writeFlag("resources", "cpus:0.5") }
			g.ends(change.Failed, "The agent is down", "nodeagent apply")
			if got := g.flag("resources"); got != "cpus:0.5" {
				g.t.Errorf("the flag is now %q", got)
			}
		})
	})
}

func TestADirectoryThatIsPurgedInMidChangeIsRestored(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target = change.Target{Attributes: flagstate.PatchBetween(g.attrs(rigOld), nil)}
		g.onStart = func(change.AgentView) error {
			g.onStart = nil
			return errors.Join(errors.New("no attributes"), os.RemoveAll(g.flagPath("attributes")))
		}
		g.ends(change.RolledBack)
		g.serves(rigOld)
	})
}

func TestAnAgentThatDetectsOtherResourcesIsPinnedToItsOldOnes(t *testing.T) {
	withRig(t, func(g *rig) {
		before := g.process.Resources
		g.detected = g.resources("mem:1024;disk:2000;ports:[1-9]")
		began := time.Now()
		g.ends(change.RolledBack, "Incompatible agent info", "fixed in its flags", "disk:1000")
		if down := g.process.Started.Sub(began); down > time.Second || !g.process.Resources.Equal(before) {
			g.t.Errorf("the agent was started after %s, with %s", down, g.process.Resources)
		}
		g.serves(rigOld)
	})
}

func TestAnAgentThatNothingStartsKeepsItsOldFiles(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStart = func(change.AgentView) error { return errors.New("Failed to create launcher") }
		g.ends(change.Failed, "Failed to create launcher", "The agent is down")
		if rack, res := g.flag("attributes/rack"), g.flag("resources"); rack != "a" || res != "cpus:4" {
			g.t.Errorf("the flags are left at %q and %q", rack, res)
		}
	})
}

func TestAStopThatFailsButTakesEffectIsFollowedByAStart(t *testing.T) {
	for name, stop := range map[string]func(context.Context) time.Duration{
		"at once":        func(context.Context) time.Duration { return time.Second },
		"by its timeout": func(ctx context.Context) time.Duration { <-ctx.Done(); return 30 * time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(g *rig) {
				g.onStop = func(ctx context.Context) error {
					left := stop(ctx)
					g.onStop, g.exitAt = nil, time.Now().Add(left)
					return errors.New("signal: killed")
				}
				g.ends(change.RolledBack, "stop")
				time.Sleep(time.Minute)
				g.serves(rigOld)
			})
		})
	}
}

func TestFilesThatCannotBeStagedRefuseTheChangeAndKeepPendingEdits(t *testing.T) {
	withRig(t, func(g *rig) {
		g.target = change.Target{AcceptFiles: true}
		g.writeFlag("attributes/rack", "z")
		cure := g.jam(swap.Staged(g.managedPath(), swap.New))
		g.staysOpen(10 * time.Second)
		cure()
		g.ends(change.Refused, "prepare the agent's files")
		if g.stops > 0 || g.listed.Deactivated || g.flag("attributes/rack") != "z" {
			g.t.Errorf("%d stops, deactivated %v, rack %q", g.stops, g.listed.Deactivated, g.flag("attributes/rack"))
		}
	})
}

func TestAStateDirectoryThatCannotBeWrittenDoesNotKeepTheAgentDown(t *testing.T) {
	withRig(t, func(g *rig) {
		g.rejectNew()
		var cure func()
		g.onStep[change.StepStart] = func() { cure = g.jam(g.managedPath()) }
		g.staysOpen(10 * time.Second)
		if g.process == nil || g.listed.Deactivated {
			g.t.Errorf("running %v, deactivated %v", g.process != nil, g.listed.Deactivated)
		}
		cure()
		g.ends(change.RolledBack)
		g.serves(rigOld)
		if managed, err := g.managed(); err != nil || len(managed) > 0 {
			g.t.Errorf("%v stays managed: %v", managed, err)
		}
	})
}

func TestARunningAgentIsNotStoppedForARollbackThatWouldHarmIt(t *testing.T) {
	for name, hinder := range map[string]func(*rig) (cure func()){
		"its directory takes no writes": func(g *rig) func() { return g.jamStaging(g.flagPath("attributes/rack")) },
		"it has a frail task": func(g *rig) func() {
			g.tasks = append(g.tasks, change.Task{ID: "stage", Phase: change.Running})
			return func() { g.tasks = g.tasks[:1] }
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(g *rig) {
				g.refuseNew()
				var cure func()
				g.onStep[change.StepConfirm] = func() { cure = hinder(g) }
				if g.staysOpen(150 * time.Second); g.stops != 1 {
					g.t.Errorf("the agent was stopped %d times", g.stops)
				}
				cure()
				g.ends(change.RolledBack)
				g.serves(rigOld)
			})
		})
	}
}

func TestARollbackIsSeenAtTheMasterBeforeTheNodeIsOffered(t *testing.T) {
	withRig(t, func(g *rig) {
		g.rejectNew()
		g.register = func(*change.MasterView) bool { return time.Since(g.upAt) > 10*time.Second }
		g.ends(change.RolledBack)
		if !g.heard.Equal(g.process.Started) {
			g.t.Error("the master has yet to hear from the agent")
		}
	})
}

func TestANewIDIsNotClaimedForAnAgentThatKeptItsOld(t *testing.T) {
	withRig(t, func(g *rig) {
		tasks := g.tasks
		g.tasks, g.target = nil, change.Target{NewID: true}
		g.onStep[change.StepWrite] = func() { g.check(g.Service.Start(g.t.Context())) }
		g.ends(change.RolledBack, "old ID")
		g.tasks = tasks
		g.serves(rigOld)
	})
}

func TestAnAgentThatHasTakenANewIDKeepsTheFilesThatGoWithIt(t *testing.T) {
	withRig(t, func(g *rig) {
		g.tasks, g.target.NewID = nil, true
		g.onStart = func(change.AgentView) error { g.onStart = nil; return errors.New("Cannot allocate memory") }
		g.ends(change.Failed, "Cannot allocate memory", "without its ID")
		if g.process == nil || !g.process.Attributes.Equal(g.attrs(rigNew)) {
			g.t.Errorf("the agent runs as %+v", g.process)
		}
	})
}
