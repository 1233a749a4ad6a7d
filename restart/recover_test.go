package restart

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// rigSwaps is how many files the rig's change replaces: three attributes, the
// record of managed ones, and the checkpoint.
const rigSwaps = 5

// rename makes the first n renames toward one side, as a run would have.
func (g *rig) rename(n int, to swap.Side) {
	g.t.Helper()
	j, err := g.readJournal()
	g.check(err)
	if len(j.Restart.Files.Swaps) != rigSwaps {
		g.t.Fatalf("the change has %d files", len(j.Restart.Files.Swaps))
	}
	for _, s := range j.Restart.Files.Swaps[:n] {
		g.check(s.Put(to))
	}
}

// boot starts the agent as its service manager does.
func (g *rig) boot() {
	g.t.Helper()
	_, err := g.Prestart(g.t.Context())
	g.check(err)
	g.check(g.Service.Start(g.t.Context()))
	if g.process == nil || g.process.AgentID != rigID {
		g.t.Fatalf("after Prestart the agent came up as %+v", g.process)
	}
}

func TestACrashBetweenAnyTwoRenames(t *testing.T) {
	for n := range rigSwaps + 1 {
		for _, next := range []string{"nodeagent", "agent", "reboot"} {
			t.Run(fmt.Sprintf("forward %d then %s", n, next), func(t *testing.T) {
				withRig(t, func(g *rig) {
					g.crashAt(change.StepWrite)
					g.rename(n, swap.New)
					if next == "reboot" {
						g.reboot()
					}
					if next != "nodeagent" {
						g.boot()
					}
					if next == "nodeagent" || n == rigSwaps {
						g.ends(change.Applied)
						g.serves(rigNew)
					} else {
						g.ends(change.RolledBack, "interrupted")
						g.serves(rigOld)
					}
					g.started(1)
				})
			})
			t.Run(fmt.Sprintf("back %d then %s", n, next), func(t *testing.T) {
				withRig(t, func(g *rig) {
					g.rejectNew()
					g.crashAt(change.StepUndo)
					g.rename(n, swap.Old)
					if next == "reboot" {
						g.reboot()
					}
					if next != "nodeagent" {
						g.boot()
					}
					g.ends(change.RolledBack, "Permission denied")
					g.serves(rigOld)
				})
			})
		}
	}
}

func TestACrashAtAnyStepIsFinishedWithOneRestart(t *testing.T) {
	for _, step := range []change.Step{change.StepDeactivate, change.StepStop, change.StepWrite, change.StepStart, change.StepConfirm, change.StepReactivate} {
		t.Run(string(step), func(t *testing.T) {
			withRig(t, func(g *rig) {
				g.crashAt(step)
				g.ends(change.Applied)
				g.serves(rigNew)
				g.started(1)
			})
		})
	}
}

func TestRecoveryAddsNoDowntimeOnceTheFilesAreWritten(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepStart)
		crashed := time.Now()
		g.ends(change.Applied)
		if down := g.process.Started.Sub(crashed); down > quickPoll {
			g.t.Errorf("the agent was started after %s", down)
		}
	})
}

// At boot nodeagent may take the lock first, and Prestart then stands aside.
func TestARebootInMidSwapKeepsTheIDWhenNodeagentStartsFirst(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepWrite)
		g.rename(2, swap.New)
		g.reboot()
		g.onStep[change.StepStart] = g.boot
		g.ends(change.RolledBack)
		g.serves(rigOld)
	})
}

func TestPrestartWaitsForTheLockOnlyWhileTheFilesAreHalfSwapped(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepWrite)
		unlock, err := g.lock(g.t.Context())
		g.check(err)
		began := time.Now()
		_, err = g.Prestart(g.t.Context())
		if err != nil || time.Since(began) > 0 {
			g.t.Errorf("on whole files Prestart took %s: %v", time.Since(began), err)
		}
		g.rename(2, swap.New)
		g.reboot()
		time.AfterFunc(time.Second, unlock)
		g.boot()
	})
}

func TestAnIDLostToARebootWithoutPrestartIsReported(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepWrite)
		g.rename(2, swap.New)
		g.reboot()
		g.check(g.Service.Start(g.t.Context()))
		g.ends(change.Failed, "without its ID "+rigID)
		g.started(1)
	})
}

func TestARecoveringAgentIsNeverStopped(t *testing.T) {
	withRig(t, func(g *rig) {
		// The agent comes up on its new files while their rollback is due.
		g.rejectNew()
		g.crashAt(change.StepUndo)
		g.onStart = nil
		g.check(g.Service.Start(g.t.Context()))
		g.upAt = time.Now().Add(10 * time.Minute)
		g.ends(change.RolledBack) // the rig fails a stop that comes too soon
		g.serves(rigOld)
	})
	withRig(t, func(g *rig) {
		g.crashAt(change.StepStart)
		g.check(g.Service.Start(g.t.Context()))
		g.upAt = time.Now().Add(10 * time.Minute)
		g.ends(change.Applied)
		g.started(1)
	})
}

func TestAnInterruptedStopIsNotRepeatedOnANodeThatHasMovedOn(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"reactivated": func(g *rig) { g.listed.Deactivated = false },
		"no leader":   func(g *rig) { g.leaderAt = time.Now().Add(time.Minute) },
		"long ago":    func(*rig) { time.Sleep(time.Hour) },
		"frail task":  func(g *rig) { g.tasks[0].Framework.Checkpoint = false },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(g *rig) {
				g.crashAt(change.StepStop)
				meanwhile(g)
				g.ends(change.RolledBack, "interrupted")
				g.serves(rigOld)
				g.started(0)
			})
		})
	}
}

func TestAStopThatLandsAfterTheCrashIsFollowedByAStart(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepStop)
		g.leaderAt, g.exitAt = time.Now().Add(time.Second), time.Now().Add(20*time.Second)
		g.ends(change.RolledBack)
		time.Sleep(time.Minute)
		g.serves(rigOld)
	})
}

func TestAFinishedChangeIsNeverRunAgain(t *testing.T) {
	withRig(t, func(g *rig) {
		g.ends(change.Applied)
		forward := g.target
		g.target = change.Target{Attributes: flagstate.PatchBetween(g.attrs(rigNew), g.attrs(rigOld))}
		_, err := g.try(g.t.Context(), "c2")
		g.check(err)
		g.target = forward
		g.ends(change.Applied)
		g.serves(rigOld)
		g.started(2)
	})
}

func TestAnotherChangeWaitsForTheInterruptedOne(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepStart)
		if _, err := g.try(g.t.Context(), "c2"); err == nil || !strings.Contains(err.Error(), "c1 was interrupted") {
			g.t.Errorf("got %v", err)
		}
	})
}

func TestNoResultIsGivenWhileTheJournalCannotBeClosed(t *testing.T) {
	withRig(t, func(g *rig) {
		var cure func()
		g.onStep[change.StepConfirm] = func() { cure = g.jam(g.journalPath()) }
		g.staysOpen(10 * time.Second)
		if g.listed.Deactivated {
			g.t.Error("the node was kept out of service meanwhile")
		}
		cure()
		g.ends(change.Applied)
		g.serves(rigNew)
		g.started(1)
	})
}

func TestAJournalOfANewerFormatIsRefused(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepWrite)
		data, err := os.ReadFile(g.journalPath())
		g.check(err)
		data = bytes.Replace(data, []byte(`"version": 1`), []byte(`"version": 2`), 1)
		g.check(os.WriteFile(g.journalPath(), data, 0o600))

		_, runErr := g.try(g.t.Context(), "c1")
		_, prestartErr := g.Prestart(g.t.Context())
		_, unfinishedErr := g.Unfinished()
		for _, err := range []error{runErr, prestartErr, unfinishedErr} {
			if err == nil || !strings.Contains(err.Error(), "run the release that wrote it") {
				g.t.Errorf("got %v", err)
			}
		}
		if now, _ := os.ReadFile(g.journalPath()); !bytes.Equal(now, data) || g.flag("attributes/rack") != "a" {
			g.t.Error("files were touched")
		}
		g.started(0)
	})
}

func TestAShutdownAtAnyStepLeavesTheAgentRunning(t *testing.T) {
	for _, step := range []change.Step{change.StepStop, change.StepWrite, change.StepStart, change.StepUndo, change.StepReactivate} {
		t.Run(string(step), func(t *testing.T) {
			withRig(t, func(g *rig) {
				// The old files too fail once, so that the rollback has to try again.
				g.onStart = func(change.AgentView) error {
					if g.starts <= 2 {
						return errors.New("address in use")
					}
					return nil
				}
				ctx, cancel := context.WithCancel(g.t.Context())
				defer cancel()
				g.onStep[step] = cancel
				if _, err := g.try(ctx, "c1"); !errors.Is(err, context.Canceled) || g.process == nil {
					g.t.Fatalf("got %v, with the agent running: %v", err, g.process != nil)
				}
				g.ends(change.RolledBack)
				g.serves(rigOld)
			})
		})
	}
}
