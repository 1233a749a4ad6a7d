package control

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

const warmUp = 25 * time.Second

// serveChecked is serve for tasks with a health check. It returns once they are healthy.
func serveChecked(r *rig, relaunch time.Duration, hosts ...*fakeHost) {
	r.locked(func() { r.warmUp = warmUp })
	serve(r, relaunch, hosts...)
	r.pass(warmUp)
}

// healthy counts the replicas of web that serve.
func (r *rig) healthy() (count int) {
	for _, t := range (fakeMaster{rig: r}).snapshot().Jobs()[change.Job{Framework: "f1", Name: "web"}] {
		if t.Serving() {
			count++
		}
	}
	return count
}

// stops waits until an operation no longer runs, and fails unless it is then in
// that state, and web never had fewer than least healthy replicas meanwhile.
func (r *rig) stops(id string, want api.State, least int) api.Operation {
	r.t.Helper()
	r.until(id+" stops", func() bool {
		if got := r.healthy(); got < least {
			r.t.Fatalf("%d replicas are healthy after %q", got, r.seen(""))
		}
		return r.op(id).State != api.Running
	})
	op := r.op(id)
	if op.State != want {
		r.t.Fatalf("the operation is %s (%s) after %q", op.State, op.Message, r.seen(""))
	}
	return op
}

func (r *rig) pauses(id string, least int, why string) {
	r.t.Helper()
	if op := r.stops(id, api.Paused, least); !strings.Contains(op.Message, why) {
		r.t.Fatalf("it paused because %s; want %q", op.Message, why)
	}
}

func (r *rig) drained(want ...string) {
	r.t.Helper()
	if got := strings.Fields(strings.ReplaceAll(strings.Join(r.seen(" drain"), " "), " drain", "")); !slices.Equal(got, want) {
		r.t.Fatalf("%q were drained, want %q", got, want)
	}
}

func (r *rig) troubles() []floor.Trouble {
	return r.plane.state.Snapshot().Floors(time.Now()).Troubles()
}

func TestAReplacementThatDoesNotComePausesTheOperation(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		serveChecked(r, time.Second, r.hosts...)
		id := r.submit(service(api.ActionDrain, evicting, "node1", "node2"))
		r.pass(time.Minute)
		r.restartServer()
		r.pauses(id, 1, "has 1 of 2 replicas healthy since an eviction: no agent that takes offers has room for it; node1 has room, but is cordoned")
		if took := time.Since(r.op(id).Created); (took - 2*time.Minute).Abs() > 5*time.Second {
			t.Errorf("it paused after %s", took)
		}
		r.pass(time.Second)
		r.explains(id, 1, "has paused, because node2 is held back", "--evict-together")
		short := func(p api.StatusItem) bool {
			return p.Kind == "job_degraded" && strings.Contains(p.Cause, "1 of 2 replicas")
		}
		if got := r.plane.Query.Status().Problems; !slices.ContainsFunc(got, short) {
			t.Errorf("%+v", got)
		}

		r.act(id, "resume")
		r.pauses(id, 1, "1 of 2")
		r.amend(id, api.Options{EvictTogether: true})
		if op := r.ends(id, api.Succeeded); op.Message != "" {
			t.Error(op.Message)
		}
	})
}

func TestTheNextReplicaIsTakenOnlyOnceTheReplacementIsHealthy(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		serveChecked(r, time.Second, r.hosts[:3]...)
		r.stops(r.submit(retag("b", evicting, "node1", "node2", "node3")), api.Succeeded, 2)
		if r.pass(time.Minute); len(r.troubles()) > 0 || len(r.node("node3").Evicted) > 0 {
			t.Errorf("%+v, and on record %+v", r.troubles(), r.node("node3").Evicted)
		}
	})
}

func TestTheFloorHoldsAcrossOperationsAndRestarts(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		serveChecked(r, 0, r.hosts...)
		r.ends(r.submit(service(api.ActionDrain, evicting, "node1")), api.Succeeded)
		r.ends(r.submit(service(api.ActionUncordon, api.Options{}, "node1")), api.Succeeded)
		r.restartServer()
		r.pass(10 * time.Minute)
		id := r.submit(service(api.ActionDrain, evicting, "node2"))
		r.pauses(id, 1, "its framework has launched no replacement")
		r.act(id, "resume")
		r.pauses(id, 1, "has no healthy replica on any other node")
	})
}

func TestNothingIsEvictedWhileTheMasterIsInDoubt(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.hosts[1].run("db")
		begun := r.submit(retag("b", api.Options{Tasks: change.Evict, EvictAfter: "10s"}, "node1"))
		r.pass(5 * time.Second)
		r.locked(func() { r.partial = "1 agent has yet to register" })
		r.pass(time.Second)
		id := r.submit(retag("b", api.Options{Tasks: change.Evict, EvictTogether: true}, "node2"))
		r.pass(10 * time.Minute)
		r.drained()
		r.explains(id, 0, "1 agent has yet to register", "attrctl status")
		r.locked(func() { r.partial = "" })
		r.ends(begun, api.Succeeded)
		r.ends(id, api.Succeeded)
	})
}

func TestAnUnhealthyReplicaGoesFirst(t *testing.T) {
	rigged(t, 3, "100%", func(_ *testing.T, r *rig) {
		serveChecked(r, time.Second, r.hosts[:2]...)
		r.locked(func() { r.sick = "web.node2" })
		r.pass(time.Second)
		r.stops(r.submit(retag("b", evicting, "node1", "node2")), api.Succeeded, 1)
		r.drained("node2", "node1")
	})
}

func TestAReplacementThatLandsOnTheNextNodeIsNoConsentToLoseTheJob(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		serveChecked(r, time.Millisecond, r.hosts...)
		id := r.submit(retag("b", evicting))
		r.awaitEntry("node2 launch")
		r.restartServer()
		r.pauses(id, 1, "has no healthy replica on any other node")
		r.pass(time.Second)
		r.shows("b a")
		// A new request is shown that the job is whole on the node.
		r.act(id, "cancel")
		r.ends(r.submit(retag("b", evicting, "node2")), api.Succeeded)
	})
}

func TestASpareBudgetHoldsTheNodeWithTheOtherReplica(t *testing.T) {
	rigged(t, 4, "2", func(_ *testing.T, r *rig) {
		serveChecked(r, time.Millisecond, r.hosts[0])
		r.hosts[1].run("db")
		r.hosts[2].run("web")
		r.pass(warmUp)
		r.submit(retag("b", evicting, "node1", "node2", "node3"))
		r.awaitEntry(" launch")
		r.shows("a! a a! a")
	})
}

func TestASingleReplicaIsEvictedWhereverItLands(t *testing.T) {
	rigged(t, 3, "1", func(_ *testing.T, r *rig) {
		serveChecked(r, time.Millisecond, r.hosts[0])
		r.hosts[1].run("db", "cache")
		r.pass(warmUp)
		r.ends(r.submit(retag("b", evicting, "node1", "node2")), api.Succeeded)
		r.drained("node1", "node2")
	})
}

func TestABatchJobPausesAnOperationOnceAndKeepsItsLastTask(t *testing.T) {
	rigged(t, 4, "1", func(t *testing.T, r *rig) {
		serve(r, 0, r.hosts...)
		id := r.submit(retag("b", evicting))
		r.pauses(id, 3, "If it is a batch job")
		if got := r.troubles(); len(got) > 0 {
			t.Errorf("%+v", got)
		}
		r.act(id, "resume")
		r.pass(150 * time.Second)
		r.drained("node1", "node2", "node3")
		r.hosts[3].run()
		r.ends(id, api.Succeeded)
	})
}

func TestDoNotDisturbIsWaitedForUntilTheDeadline(t *testing.T) {
	rigged(t, 4, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.labels = map[string]map[string]string{"train": {"attrctl.do_not_disturb": "true"}} })
		r.hosts[0].run("train")
		r.hosts[1].run("train")
		serveChecked(r, 10*time.Second, r.hosts[2:]...)
		id := r.submit(retag("b", api.Options{Tasks: change.Evict, Deadline: "10m"}))
		r.pass(5 * time.Minute)
		r.explains(id, 0, "has the label attrctl.do_not_disturb", "--evict-together")
		r.drained("node3", "node4")
		r.hosts[1].run()
		op := r.ends(id, api.Failed, api.Skipped, api.Succeeded, api.Succeeded, api.Succeeded)
		if !strings.Contains(op.Message, `the deadline of 10m0s passed: task "train.node1"`) {
			t.Error(op.Message)
		}
		r.pass(time.Second)
		r.shows("a b b b")
	})
}

// A movable is a framework that can move every task, and knows where it may go.
type movable struct {
	framework.Silent
	move    framework.Move
	accepts framework.Answer
}

func (m movable) Move(*cluster.Task) (framework.Move, error)             { return m.move, nil }
func (m movable) Accepts(*cluster.Task, framework.Host) framework.Answer { return m.accepts }

// An anyScaler answers what a plan asks. No test here lets it act.
type anyScaler struct{ framework.Scaler }

func (anyScaler) Latest() framework.Scale  { return framework.Scale{Name: "/web", Count: 2} }
func (anyScaler) Fits(*cluster.Agent) bool { return true }

// turns runs one round, and fails unless these nodes then hold grants. A held one has a "?".
func turns(r *rig, want string) {
	r.t.Helper()
	var got []string
	for _, n := range r.round() {
		got = append(got, n.Name+map[bool]string{false: "?"}[n.Grant.HadTurn()])
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("%q hold grants, want %q", got, want)
	}
}

func TestMovesTakeTurnsAndHoldNodesOnlyIfRoomIsSure(t *testing.T) {
	surge, decommission := framework.Move{Scaler: anyScaler{}}, framework.Move{Decommission: "PWR"}
	for name, c := range map[string]struct {
		framework movable
		nodes     int
		labels    map[string]string
		want      string
	}{
		"a spare node":             {framework: movable{move: surge, accepts: framework.Yes}, nodes: 3, want: "node1 node2?"},
		"no spare node":            {framework: movable{move: surge, accepts: framework.Yes}, nodes: 2, want: "node1"},
		"unknown constraints":      {framework: movable{move: surge}, nodes: 3, want: "node1"},
		"a surge at the floor":     {movable{move: surge}, 2, map[string]string{"attrctl.min_healthy": "100%"}, "node1"},
		"a decommission likewise":  {movable{move: decommission}, 2, map[string]string{"attrctl.min_healthy": "100%"}, ""},
		"a task not to be touched": {movable{move: surge}, 2, map[string]string{"attrctl.do_not_disturb": "true"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := unscheduled(t, c.nodes, "100%")
				r.labels = map[string]map[string]string{"web": c.labels}
				r.plane.state.ObserveCluster(fakeMaster{rig: r}.snapshot())
				r.plane.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f1", Answers: c.framework}}))
				r.submit(retag("b", api.Options{Tasks: change.Move}, "node1", "node2"))
				turns(r, c.want)
			})
		})
	}
}

func TestAmendingToMoveStillTakesTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 2, "100%")
		answers := movable{move: framework.Move{Decommission: "PWR"}}
		r.plane.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f1", Answers: answers}}))
		first, second := r.submit(retag("b", api.Options{}, "node1")), r.submit(retag("b", api.Options{}, "node2"))
		turns(r, "node1 node2")
		r.amend(first, api.Options{Tasks: change.Move})
		r.amend(second, api.Options{Tasks: change.Move})
		turns(r, "node1? node2?")
		if holders := r.round(); !holders[0].Grant.Moves() || holders[1].Grant.State() == state.GrantActive {
			t.Errorf("the grants are %s and %s", holders[0].Grant.State(), holders[1].Grant.State())
		}
	})
}
