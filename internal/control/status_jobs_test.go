package control

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

var webJob = change.Job{Framework: "f1", Name: "web"}

// keeper is a framework that means to run some replicas of every job, and finds the task "unready" unready.
type keeper struct {
	framework.Silent
	replicas int
	waiting  []framework.Demand
}

func (k keeper) Replicas(change.Job) (int, bool) { return k.replicas, true }

func (k keeper) Waiting() []framework.Demand { return k.waiting }

func (keeper) Ready(t *cluster.Task) framework.Answer {
	if t.ID == "unready" {
		return framework.No
	}
	return framework.Unknown
}

func TestStatusNamesAJobThatLacksTasks(t *testing.T) {
	const why, log = " attrctl why --framework f1", " read stderr in the sandbox of its last task"
	type task struct {
		id     string
		health cluster.Health
		age    time.Duration
	}
	old, young := task{"old", cluster.Healthy, time.Hour}, task{"young", cluster.Unchecked, time.Second}
	queue := []framework.Demand{{Job: webJob, Count: 1}}
	lost, loop := cluster.Outcome{Ending: cluster.Lost, Checked: true}, cluster.Outcome{Ending: cluster.Crashed, Crashes: 3}
	for name, c := range map[string]struct {
		tasks   []task
		outcome cluster.Outcome
		answers framework.Answers
		later   time.Duration
		partial string
		want    string
	}{
		"a service is lost with its agent":   {outcome: lost, want: "job_down" + why},
		"or is only out of sight":            {outcome: lost, partial: "agents are away", want: "view_partial attrctl nodes"},
		"or has been replaced":               {outcome: lost, tasks: []task{young}},
		"or has been scaled to nothing":      {outcome: lost, answers: keeper{}},
		"one replica is lost":                {outcome: lost, tasks: []task{old}, answers: keeper{replicas: 2}, later: time.Minute, want: "job_degraded attrctl tasks --job web"},
		"its framework has stopped it":       {outcome: cluster.Outcome{Ending: cluster.Stopped, Checked: true}},
		"a batch task has failed":            {outcome: cluster.Outcome{Ending: cluster.Crashed, Crashes: 1}},
		"a job crashes again and again":      {outcome: loop, tasks: []task{young}, want: "job_crashing" + log},
		"and is a service":                   {outcome: loop, tasks: []task{young}, answers: keeper{replicas: 1}, want: "job_down" + log},
		"with one good replica":              {outcome: loop, tasks: []task{old}, answers: keeper{replicas: 2}, want: "job_crashing" + log},
		"and has been deleted":               {outcome: loop, answers: framework.Silent{}},
		"the crashes have ended":             {outcome: loop, tasks: []task{young}, later: 2 * time.Minute},
		"a service has just been deployed":   {answers: keeper{replicas: 1, waiting: queue}},
		"and finds no place":                 {answers: keeper{replicas: 1, waiting: queue}, later: time.Minute, want: "job_down" + why},
		"one replica finds none":             {tasks: []task{old}, answers: keeper{replicas: 2, waiting: queue}, later: time.Minute, want: "job_degraded" + why},
		"only an extra one waits":            {tasks: []task{old}, answers: keeper{replicas: 1, waiting: queue}, later: time.Minute},
		"a replica is slow to start":         {tasks: []task{old, {"slow", cluster.Pending, 2 * time.Minute}}},
		"it fails its framework's own check": {tasks: []task{{"unready", cluster.Unchecked, time.Hour}}, answers: keeper{replicas: 1}, want: "job_down attrctl tasks --job web"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := pictured(t, func(s *cluster.Snapshot, h1, _ *cluster.Agent, _ *cluster.Framework) {
					c.outcome.At = time.Now()
					s.Outcomes, s.Partial = map[change.Job]cluster.Outcome{webJob: c.outcome}, c.partial
					for _, t := range c.tasks {
						h1.Tasks = append(h1.Tasks, &cluster.Task{
							ID: t.id, Job: webJob, AgentID: h1.ID, State: cluster.Running, Health: t.health, Started: time.Now().Add(-t.age),
						})
					}
				})
				reports := framework.NewReports([]framework.Report{{Framework: "f1", Answers: c.answers}})
				r.plane.state.ObserveFrameworks(reports)
				time.Sleep(c.later)
				r.plane.state.ObserveFrameworks(reports)
				var got []string
				for _, p := range r.plane.Query.Status().Problems {
					got = append(got, p.Kind+" "+p.Next)
				}
				if strings.Join(got, ", ") != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestASlowButHealthyRolloutNeedsNoAttention(t *testing.T) {
	rigged(t, 3, "1", func(_ *testing.T, r *rig) {
		r.locked(func() { r.warmUp = 80 * time.Second })
		serve(r, time.Second, r.hosts...)
		r.pass(2 * time.Minute)
		r.submit(retag("b", api.Options{Tasks: change.Evict, EvictAfter: "1m"}, "node1", "node2"))
		last := r.submit(retag("c", api.Options{Tasks: change.Keep}))
		for !r.op(last).State.Ended() {
			r.pass(5 * time.Second)
			r.needsAttention()
		}
		r.ends(last, api.Succeeded)
	})
}

func TestAWaitForBatchWorkGetsMoreTime(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.submit(retag("b", api.Options{}))
		for _, want := range []bool{true, false} {
			r.pass(4 * time.Minute)
			c := fakeMaster{rig: r}.snapshot()
			c.Outcomes = map[change.Job]cluster.Outcome{webJob: {Ending: cluster.Finished}}
			r.plane.state.ObserveCluster(c)
			if status := r.plane.Query.Status(); status.OK != want {
				t.Errorf("the problems are %+v", status.Problems)
			}
		}
	})
}

func TestStatusNamesADeletionThatCannotEnd(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 1}"), api.Succeeded)
		r.hosts[0].run("web")
		id := r.apply("")
		r.needsAttention()
		r.act(id, "skip", "node1")
		r.pass(time.Hour)
		r.needsAttention("subcluster sub-cluster a: attrctl subcluster delete a")
		r.locked(func() { r.hosts[0].tasks = nil })
		_, err := r.plane.Ops.DeleteSubcluster(t.Context(), ops.Submission{By: admin}, "a", api.Options{})
		r.must(err)
		r.settles("-")
		r.needsAttention()
	})
}

func TestWhyKnowsThatAJobTakesNoReservedResources(t *testing.T) {
	r := pictured(t, func(_ *cluster.Snapshot, h1, h2 *cluster.Agent, _ *cluster.Framework) {
		h1.Total, h2.Total = having(t, "cpus(batch):4"), having(t, "cpus(batch):4")
	})
	waiting := []framework.Demand{{Job: webJob, Role: "batch", Count: 1, Size: cluster.Size{CPUs: 1}, OnlyUnreserved: true}}
	r.plane.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f1", Answers: keeper{waiting: waiting}}}))
	why, err := r.plane.Query.Why(api.WhyQuery{Framework: "etl"})
	if err != nil || why.Work[0].Fits != 0 || !strings.Contains(why.Work[0].Reasons[0].Message, "only unreserved") {
		t.Errorf("%+v, %v", why, err)
	}
}

func TestWhyDoesNotOfferToUncordonANodeThatIsChanging(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.submit(retag("b", api.Options{}))
		r.pass(5 * time.Second)
		why, err := r.plane.Query.Why(api.WhyQuery{Role: "a"})
		r.must(err)
		if reason := why.Work[0].Reasons[1]; reason.Check != "cordons" || reason.Next != "attrctl status" {
			t.Errorf("%+v", reason)
		}
	})
}

func TestWhyDoesNotOfferToResizeAListOfNodes(t *testing.T) {
	r := storedFleet(t, []state.SubclusterRecord{{Name: "a", Definition: fleet.Definition{Nodes: []string{"n0"}, Role: "a"}}}, nil, nil)
	full := &cluster.Agent{ID: "a1", Active: true, Total: having(t, "cpus:4"), Used: having(t, "cpus:4")}
	r.plane.state.ObserveCluster(&cluster.Snapshot{Read: time.Now(), Agents: map[string]*cluster.Agent{"a1": full}})
	why, err := r.plane.Query.Why(api.WhyQuery{Role: "a", CPUs: 1})
	r.must(err)
	if reasons := why.Work[0].Reasons; reasons[len(reasons)-1].Next != "attrctl subcluster move NODE a" {
		t.Errorf("%+v", reasons)
	}
}

func TestWhyDoesNotOfferToRestartASchedulerThatHasNoWork(t *testing.T) {
	r := pictured(t, func(_ *cluster.Snapshot, _, _ *cluster.Agent, etl *cluster.Framework) { etl.Suppressed = etl.Roles })
	r.plane.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f1", Answers: keeper{}}}))
	why, err := r.plane.Query.Why(api.WhyQuery{Framework: "etl"})
	if err != nil || why.Work[0].Reasons[0].Next != "attrctl tasks --framework f1" {
		t.Errorf("%+v, %v", why, err)
	}
}

func TestWhyAdvisesNoChangeForARoleThatHasNoWork(t *testing.T) {
	r := pictured(t, func(_ *cluster.Snapshot, h1, _ *cluster.Agent, etl *cluster.Framework) {
		etl.Roles, etl.Suppressed, h1.Used = []string{"batch", "web"}, []string{"batch"}, h1.Total
	})
	waiting := []framework.Demand{{Job: webJob, Role: "web", Count: 1}}
	r.plane.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f1", Answers: keeper{waiting: waiting}}}))
	why, err := r.plane.Query.Why(api.WhyQuery{Framework: "etl", Role: "batch"})
	if err != nil || len(why.Work[0].Reasons) != 1 || why.Work[0].Reasons[0].Next != "attrctl tasks --framework f1" {
		t.Errorf("%+v, %v", why, err)
	}
}

func TestStatusNamesAnEvictedServiceThatFindsNoPlace(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.pass(5 * time.Second)
		r.ends(r.submit(retag("b", api.Options{Tasks: change.Evict})), api.Succeeded)
		waiting := []framework.Demand{{Job: webJob, Count: 1}}
		reports := framework.NewReports([]framework.Report{{Framework: "f1", Answers: keeper{replicas: 1, waiting: waiting}}})
		for range 40 {
			r.pass(time.Second)
			r.plane.state.ObserveFrameworks(reports)
		}
		if problems := r.plane.Query.Status().Problems; len(problems) != 1 || problems[0].Kind != "job_down" {
			t.Errorf("the problems are %+v", problems)
		}
	})
}

func TestAMoveThatWaitsIsFirstOfferedAStepThatKillsNothing(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		r.hosts[0].run("web")
		id := r.submit(retag("b", api.Options{Tasks: change.Move}))
		r.pass(20 * time.Second)
		r.explains(id, 0, "waiting for 1", "attrctl op cancel "+id+"  # unless you can remove the cause; or kill the tasks: attrctl op amend "+id+" --tasks evict")
	})
}
