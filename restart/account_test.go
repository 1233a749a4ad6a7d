package restart

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/restart/checkpoint"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

// A described service is the rig's, with a definition and with units that stop with it.
type described struct {
	rigAgent
	Description
	running []string
}

func (g *rig) described() *described {
	d := &described{rigAgent: rigAgent{g}}
	g.Service = d
	return d
}

func (d *described) Describe(context.Context) (Description, error) { return d.Description, nil }
func (d *described) Dependents(context.Context) ([]string, error)  { return d.running, nil }

func (d *described) Stop(ctx context.Context) error {
	d.running = nil
	return d.rigAgent.Stop(ctx)
}

func (d *described) StartDependents(_ context.Context, names []string) error {
	d.running = names
	return nil
}

// addTask adds one like the first.
func (g *rig) addTask(id string) *change.Task {
	task := g.tasks[0]
	task.ID = id
	g.tasks = append(g.tasks, task)
	return &g.tasks[len(g.tasks)-1]
}

func (g *rig) harmed(result change.Result, want ...string) {
	g.t.Helper()
	var got []string
	for _, h := range result.Harmed {
		got = append(got, h.Task+" "+h.Reason)
	}
	if !slices.Equal(got, want) {
		g.t.Errorf("harmed: %q, want %q", got, want)
	}
}

// waitsFor returns why another retag would wait for tasks even under keep, or "".
func (g *rig) waitsFor() string {
	g.t.Helper()
	planned, err := g.Preview(g.t.Context(), change.Target{Attributes: flagstate.PatchBetween(nil, g.attrs("next:true"))}, change.Policy{Tasks: change.Keep}, rigMaster{g})
	g.check(err)
	return plan.DescribeTasks(planned.With(change.Wait))
}

func TestOnlyTasksThatNeitherRanOnNorEndedByThemselvesAreNamed(t *testing.T) {
	withRig(t, func(g *rig) {
		g.addTask("done")
		g.addTask("killed")
		g.addTask("vanished")
		g.onStep[change.StepStart] = func() {
			g.tasks = g.tasks[:3]
			g.end("done", "", 0)
			g.end("killed", "was killed", 0)
		}
		g.harmed(g.ends(change.Applied), "killed was killed", "vanished is no longer known to the agent, which has no record of its end")
	})
}

func TestATaskWhoseExecutorIsBeingKilledDoesNotPassForRunning(t *testing.T) {
	withRig(t, func(g *rig) {
		g.onStep[change.StepConfirm] = func() {
			g.killingUntil = time.Now().Add(10 * time.Second)
			g.end("web.1", "was lost", 10*time.Second)
		}
		g.harmed(g.ends(change.Applied), "web.1 was lost")
	})
}

func TestAnAgentThatTheSameLeaderAdmitsAfreshWasReportedLost(t *testing.T) {
	for _, failover := range []bool{false, true} {
		withRig(t, func(g *rig) {
			elected := time.Now().Add(-time.Hour)
			g.register = func(m *change.MasterView) bool {
				if m.Admitted, m.Elected = m.Since, elected; failover {
					m.Elected = m.Since
				}
				return true
			}
			if result := g.ends(change.Applied); failover {
				g.harmed(result)
			} else {
				g.harmed(result, "web.1 was reported lost or unreachable, because the agent was away past the master's ping timeout")
			}
		})
	}
}

func TestAnEndWithNoRecordIsHarmUnlessItsFrameworkWasTornDown(t *testing.T) {
	withRig(t, func(g *rig) {
		g.listed.Frameworks = []change.Framework{g.tasks[0].Framework}
		g.addTask("torn down").Framework.ID = "gone"
		g.onStep[change.StepStart] = func() {
			g.fates["web.1"], g.fates["torn down"] = rigEnd{Fate: Fate{End: Unrecorded}}, rigEnd{Fate: Fate{End: Unrecorded}}
		}
		g.harmed(g.ends(change.Applied), "web.1 was ended by a shutdown of the agent, as SIGUSR1 causes")
	})
}

func TestHarmDoesNotKeepItsOwnChangeFromRollingBack(t *testing.T) {
	withRig(t, func(g *rig) {
		g.addTask("killed")
		g.onStep[change.StepStart] = func() { g.end("killed", "was killed", 0) }
		g.register = func(m *change.MasterView) bool { return m.Attributes.Map()["rack"] != "b" }
		g.harmed(g.ends(change.RolledBack), "killed was killed")
		g.serves(rigOld)
	})
}

func TestHarmIsNamedInARollbackAndAfterACrash(t *testing.T) {
	withRig(t, func(g *rig) {
		g.rejectNew()
		g.crashAt(change.StepStart)
		g.end("web.1", "was lost", 0)
		g.harmed(g.ends(change.RolledBack), "web.1 was lost")
	})
}

func TestHarmMakesLaterPlansWaitUntilTheSetupChanges(t *testing.T) {
	for name, fix := range map[string]func(*rig, *described){
		"the service":  func(_ *rig, d *described) { d.Definition = "better" },
		"a flag":       func(g *rig, _ *described) { g.process.Flags["launcher"] = "linux" },
		"the operator": func(g *rig, _ *described) { g.check(os.Remove(g.pastHarmPath())) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(g *rig) {
				service := g.described()
				g.addTask("killed")
				g.onStep[change.StepStart] = func() { g.end("killed", "was killed", 0) }
				g.ends(change.Applied)
				if why := g.waitsFor(); !strings.Contains(why, `a stop of this agent ends its tasks, as it did "killed"`) {
					t.Fatalf("the next plan waits for %q", why)
				}
				fix(g, service)
				if why := g.waitsFor(); why != "" {
					t.Errorf("the plan still waits for %q", why)
				}
			})
		})
	}
}

func TestARiskThatThePlanNamedIsHarmButIsNotRemembered(t *testing.T) {
	withRig(t, func(g *rig) {
		g.addTask("risked").Unheld = "it is traced"
		g.onStep[change.StepStart] = func() { g.end("risked", "was reported as failed", 0) }
		g.harmed(g.ends(change.Applied), "risked was reported as failed")
		if why := g.waitsFor(); why != "" {
			t.Errorf("the next plan waits for %q", why)
		}
	})
}

func TestARebootIsHarmButIsNotRemembered(t *testing.T) {
	withRig(t, func(g *rig) {
		task := g.tasks[0]
		g.crashAt(change.StepStart)
		g.reboot()
		g.check(os.WriteFile(checkpoint.BootIDFile(g.WorkDir), []byte("another"), 0o600))
		g.harmed(g.ends(change.Applied), "web.1 was lost when the host rebooted")
		g.tasks = []change.Task{task}
		if why := g.waitsFor(); why != "" {
			t.Errorf("the next plan waits for %q", why)
		}
	})
}

func TestOnlyAFrameworksOwnDockerExecutorIsSignalledWithTheAgent(t *testing.T) {
	withRig(t, func(g *rig) {
		service := g.described()
		g.addTask("command").Docker = true
		own := g.addTask("own")
		own.Docker, own.Command = true, false
		if why := g.waitsFor(); why != "" {
			t.Errorf("the plan waits for %q", why)
		}
		service.SignalsChildren = "the unit kills its group"
		if why := g.waitsFor(); !strings.HasPrefix(why, `task "own"`) || !strings.HasSuffix(why, "the unit kills its group") {
			t.Errorf("the plan waits for %q", why)
		}
	})
}

func TestServicesThatStopWithTheAgentAreStartedAgain(t *testing.T) {
	for _, want := range []change.Outcome{change.Applied, change.RolledBack} {
		withRig(t, func(g *rig) {
			service := g.described()
			service.running = []string{"exporter.service"}
			if want == change.RolledBack {
				g.rejectNew()
			}
			g.crashAt(change.StepWrite)
			g.ends(want)
			if !slices.Equal(service.running, []string{"exporter.service"}) {
				t.Errorf("after a change that was %s, these run: %q", want, service.running)
			}
		})
	}
}
