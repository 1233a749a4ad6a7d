package mover

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/internal/testing/proptest"
	"github.com/attrctl/attrctl/resources"
)

func rigged(t *testing.T, count int, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, count)) })
}

// settles fails unless no surge is left, and the app has count healthy tasks.
func (r *rig) settles(count int) {
	r.t.Helper()
	r.run(10 * time.Second)
	for began := time.Now(); time.Since(began) < time.Hour && (len(r.surges()) > 0 || len(r.faults) > 0 && time.Since(began) < time.Minute); {
		r.run(lateCall)
	}
	r.run(warmUp)
	if len(r.surges()) > 0 || r.job.Count != count || r.healthy() != count {
		r.t.Fatalf("the count is %d, with %d healthy, after %q; want %d. Left: %v", r.job.Count, r.healthy(), r.calls, count, r.surges())
	}
}

func (r *rig) called(want string) {
	r.t.Helper()
	if got := strings.Join(r.calls, ", "); got != want {
		r.t.Fatalf("the calls were %q, want %q", got, want)
	}
}

func (r *rig) advice() change.TaskAdvice {
	advice := r.Advise("old", change.Target{Vacate: true}, change.Policy{Tasks: change.Move})
	return advice.Of(change.TaskKey{FrameworkID: "f", ID: "old"})
}

func TestTheOldTaskGoesOnlyOnceItsReplacementIsHealthy(t *testing.T) {
	rigged(t, 1, func(_ *testing.T, r *rig) {
		r.run(warmUp)
		r.called("scale 2")
		r.settles(1)
		r.called("scale 2, remove old")
	})
}

func TestTheCountIsRightAfterAFaultAtEachPoint(t *testing.T) {
	// A move is two calls, with a write before and after each, and a last write.
	for point := range 7 {
		for _, f := range []fault{dropped, unanswered, late} {
			for _, cancelled := range []bool{false, true} {
				rigged(t, 2, func(t *testing.T, r *rig) {
					r.faults = append(make([]fault, point), f)
					for i := 0; len(r.faults) > 0; i++ {
						if r.step(); i > 100 {
							t.Fatalf("a move has no point %d", point)
						}
					}
					if r.start(); cancelled {
						r.cancel()
					}
					if r.settles(2); !cancelled && r.has("old") {
						t.Errorf("after fault %d at point %d the task was not moved: %q", f, point, r.calls)
					}
				})
			}
		}
	}
}

func TestTheCountIsRightAndNoCapacityIsLostWhateverHappens(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			want := rapid.IntRange(1, 3).Draw(t, "count")
			r := newRig(t, want)
			r.faults = rapid.SliceOfN(rapid.SampledFrom([]fault{none, none, none, dropped, unanswered, late}), 0, 16).Draw(t, "faults")
			for _, event := range rapid.SliceOfN(rapid.SampledFrom([]string{"", "", "", "wait", "crash", "cancel", "rescale", "upgrade", "exit"}), 10, 40).Draw(t, "events") {
				steps := 2
				switch event {
				case "wait":
					steps = 40
				case "crash":
					r.start()
				case "cancel":
					r.start()
					r.cancel()
				case "rescale":
					// With no compare-and-swap, a call that comes late would overwrite the user's.
					if r.lateCall == nil {
						want += 3
						r.set(want, true)
					}
				case "upgrade":
					r.set(r.job.Count, false)
				case "exit":
					r.drop("old")
				}
				for range steps {
					before := r.healthy()
					if r.step(); r.healthy() < min(before, want) {
						t.Fatalf("%d of %d are healthy after %q", r.healthy(), want, r.calls)
					}
				}
			}
			r.faults = nil
			r.run(2 * lateCall)
			r.settles(want)
		})
	})
}

func TestACancelledMoveRemovesTheReplacement(t *testing.T) {
	rigged(t, 1, func(_ *testing.T, r *rig) {
		r.step()
		r.cancel()
		r.settles(1)
		r.called("scale 2, remove new1")
	})
}

func TestARescaleByOneAfterOurOwnStands(t *testing.T) {
	rigged(t, 1, func(t *testing.T, r *rig) {
		r.step()
		r.cancel()
		r.set(3, true)
		r.set(2, true)
		r.settles(2)
		if got := fmt.Sprint(r.warnings()); !strings.Contains(got, "someone set the count of /web to 2") {
			t.Errorf("the operation says %s", got)
		}
	})
}

func TestARiseLongAfterACallThatWasLostIsNotOurs(t *testing.T) {
	rigged(t, 1, func(_ *testing.T, r *rig) {
		r.faults = []fault{none, dropped}
		r.step()
		r.cancel()
		time.Sleep(time.Hour)
		r.set(2, true)
		r.start()
		r.settles(2)
	})
}

func TestAReplacementThatFindsNoPlaceIsNeverWithdrawn(t *testing.T) {
	rigged(t, 1, func(t *testing.T, r *rig) {
		r.full = true
		r.step()
		r.cancel()
		r.run(10 * time.Minute)
		r.called("scale 2")
		overdue := fmt.Sprint(r.state.Snapshot().OverdueSurges(time.Now()))
		if !strings.Contains(overdue, "raised from 1 to 2") || !strings.Contains(overdue, "make room") || fmt.Sprint(r.warnings()) != overdue {
			t.Fatalf("the status says %s, and the operation %s", overdue, r.warnings())
		}
		r.full = false
		if r.settles(1); len(r.warnings()) > 0 || !r.has("old") {
			t.Errorf("after %q the operation says %s", r.calls, r.warnings())
		}
	})
}

func TestARestoredSurgeIsFinishedOnlyIfTheAppHasNotChangedSince(t *testing.T) {
	for name, c := range map[string]struct {
		since func(*rig)
		want  int
	}{
		"nothing has happened":               {func(*rig) {}, 1},
		"it ended":                           {func(r *rig) { r.settles(1) }, 1},
		"it ended, and a user scaled up":     {func(r *rig) { r.settles(1); r.set(2, true) }, 2},
		"it ended, and a user deployed anew": {func(r *rig) { r.settles(1); r.set(2, false) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			rigged(t, 1, func(_ *testing.T, r *rig) {
				r.step()
				backup := maps.Clone(r.records)
				c.since(r)
				r.records = backup
				r.start()
				r.write((*state.Tx).MarkSurgesRestored)
				r.cancel()
				r.start()
				r.settles(c.want)
			})
		})
	}
}

func TestTheSurgeOfADeletedAppEnds(t *testing.T) {
	rigged(t, 1, func(_ *testing.T, r *rig) {
		r.step()
		r.job.Name, r.job.Count, r.tasks = "", 0, nil
		r.settles(0)
	})
}

func TestNoSurgeBeginsUnlessItsReplacementIsSureOfAPlace(t *testing.T) {
	for _, c := range []struct {
		why string
		// passes is true if the plan should still say "move".
		passes bool
		edit   func(*rig, *cluster.Snapshot)
	}{
		{"no other agent has room", false, func(_ *rig, c *cluster.Snapshot) { c.Agents["new"].Used = c.Agents["new"].Total }},
		{"no other agent has room", false, func(_ *rig, c *cluster.Snapshot) { c.Agents["new"].Maintenance = true }},
		{"no other agent has room", false, func(_ *rig, c *cluster.Snapshot) { c.Agents["new"].Active, c.Agents["new"].Deactivated = false, true }},
		{"quota", false, func(_ *rig, c *cluster.Snapshot) {
			c.Roles = map[string]cluster.Role{"web": {Limits: map[string]float64{"cpus": 2.5}, Consumed: map[string]float64{"cpus": 2}}}
		}},
		{"no offers", false, func(_ *rig, c *cluster.Snapshot) { c.Frameworks["f"].Connected = false }},
		{"do_not_disturb", false, func(_ *rig, c *cluster.Snapshot) {
			c.Agents["old"].Tasks[0].Labels = map[string]string{"attrctl.do_not_disturb": "true"}
		}},
		{"should have 1 other healthy", false, func(_ *rig, c *cluster.Snapshot) { c.Agents["new"].Tasks[0].Health = cluster.Unhealthy }},
		{"waiting for deployment theirs", true, func(r *rig, _ *cluster.Snapshot) { r.job.Deployment = "theirs" }},
		{"list the same tasks", true, func(_ *rig, c *cluster.Snapshot) { c.Agents["new"].Tasks[0].ID = "its replacement" }},
		{"agents are missing", true, func(_ *rig, c *cluster.Snapshot) { c.Partial = "agents are missing" }},
		{"started first", true, func(_ *rig, c *cluster.Snapshot) { c.Agents["old"].Active, c.Agents["old"].Deactivated = true, false }},
	} {
		t.Run(c.why, func(t *testing.T) {
			rigged(t, 2, func(t *testing.T, r *rig) {
				r.edit = func(s *cluster.Snapshot) { c.edit(r, s) }
				r.run(time.Minute)
				r.called("")
				if a := r.advice(); a.Movable != c.passes || !strings.Contains(a.Note, c.why) {
					t.Errorf("the advice is %+v", a)
				}
			})
		})
	}
}

func TestTwoReplacementsDoNotCountOnTheSameRoom(t *testing.T) {
	rigged(t, 1, func(t *testing.T, r *rig) {
		r.observe()
		other := state.Surge{Job: change.Job{Framework: "g", Name: "api"}, Name: "/api", Phase: state.Raised, Since: time.Now(), Count: 1, Places: 5}
		r.write(func(tx *state.Tx) { tx.SaveSurge(other) })
		r.run(time.Minute)
		r.called("")
		if a := r.advice(); !strings.Contains(a.Note, "/api") {
			t.Errorf("the advice is %+v", a)
		}
		r.edit = func(c *cluster.Snapshot) {
			c.Agents["spare"] = &cluster.Agent{ID: "spare", Active: true, Total: c.Agents["new"].Total}
		}
		r.step()
		r.called("scale 2")
	})
}

func TestATaskThatIsBeingKilledStaysOnRecordWhileTheMasterShowsIt(t *testing.T) {
	rigged(t, 1, func(t *testing.T, r *rig) {
		r.edit = func(c *cluster.Snapshot) {
			c.Agents["old"].Tasks = []*cluster.Task{{ID: "old", Job: web, AgentID: "old", State: cluster.Running}}
		}
		r.run(10 * time.Minute)
		r.called("scale 2, remove old")
		if s := r.surges(); len(s) != 1 || s[0].Task != "old" || s[0].Overdue(time.Now()) || !r.advice().Movable {
			t.Errorf("the surges are %+v, and the advice %+v", s, r.advice())
		}
		r.edit = nil
		r.settles(1)
	})
}

func TestATaskWithNoRoomToMoveIsKilledOnlyWithinItsFloor(t *testing.T) {
	for labels, want := range map[string]string{"1": "kill", "2": "asks for 2"} {
		rigged(t, 2, func(t *testing.T, r *rig) {
			r.edit = func(c *cluster.Snapshot) {
				c.Agents["new"].Used = c.Agents["new"].Total
				c.Agents["new"].Tasks[0].Labels = map[string]string{"attrctl.min_healthy": labels}
			}
			r.observe()
			advice := r.Advise("old", change.Target{}, change.Policy{Tasks: change.Evict}.WithoutDrain()).Tasks[0]
			if advice.Movable != (want == "kill") || !strings.Contains(advice.Note, want) {
				t.Errorf("the advice is %+v", advice)
			}
		})
	}
}

func TestAForeignTaskIsNotGivenUpBeforeItsFrameworkHasBeenAsked(t *testing.T) {
	rigged(t, 1, func(t *testing.T, r *rig) {
		task := change.Task{ID: "old", Framework: change.Framework{ID: "f"}, Phase: change.Running}
		target, policy := change.Target{Remove: []change.TaskKey{task.Key()}}, change.Policy{Tasks: change.Move}
		plans := func(want change.Action) {
			t.Helper()
			load := change.Load{Tasks: []change.Task{task}, Advice: r.Advise("old", target, policy)}
			if c, err := plan.Estimate(target, change.AgentView{Load: load}, policy); err != nil || len(c.With(want)) != 1 {
				t.Errorf("want %s, got %+v: %v", want, c.Tasks, err)
			}
		}
		plans(change.Wait)
		r.observe()
		plans(change.Move)
		r.state.ObserveFrameworks(framework.Reports{Pending: true})
		plans(change.Wait)
		r.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f", Problem: "no leader"}}))
		plans(change.Wait)
		r.state.ObserveFrameworks(framework.Reports{})
		plans(change.Keep)
	})
}

func TestEvictTogetherMovesATaskThatIsNotToBeDisturbed(t *testing.T) {
	rigged(t, 1, func(_ *testing.T, r *rig) {
		r.edit = func(c *cluster.Snapshot) {
			for _, t := range c.Agents["old"].Tasks {
				t.Labels = map[string]string{"attrctl.do_not_disturb": "yes"}
			}
		}
		r.run(time.Minute)
		r.called("")
		r.write(func(tx *state.Tx) {
			rec := tx.Operation(r.op).OperationRecord
			rec.Request.EvictTogether = true
			tx.SaveOperation(rec)
		})
		r.settles(1)
		r.called("scale 2, remove old")
	})
}

func TestARoleAtItsLimitStillMovesTasksWithinItsReservations(t *testing.T) {
	rigged(t, 1, func(t *testing.T, r *rig) {
		reserved, err := resources.Parse("cpus(web):8", "*")
		if err != nil {
			t.Fatal(err)
		}
		r.edit = func(c *cluster.Snapshot) {
			c.Agents["new"].Total = reserved
			c.Roles = map[string]cluster.Role{"web": {Limits: map[string]float64{"cpus": 2}, Consumed: map[string]float64{"cpus": 8}}}
		}
		r.settles(1)
		r.called("scale 2, remove old")
	})
}
