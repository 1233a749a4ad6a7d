package mesossim_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	client "github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/resources"
)

// A watcher has the picture that attrctl would have of a scenario.
type watcher struct {
	*client.Master
	s      *scenario
	latest atomic.Pointer[cluster.Snapshot]
}

func (s *scenario) client() *client.Master {
	return must(client.NewMaster(s.MasterURL, client.Access{}))
}

func (s *scenario) watch() *watcher {
	w := &watcher{Master: s.client(), s: s}
	w.latest.Store(&cluster.Snapshot{})
	ctx, stop := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() { w.Watch(ctx, w.latest.Store) })
	s.t.Cleanup(func() { stop(); running.Wait() })
	return w
}

// sees waits for a picture that is in no doubt, and in which the scenario's agent is as wanted.
func (w *watcher) sees(what string, holds func(*cluster.Snapshot, *cluster.Agent) bool) {
	w.s.t.Helper()
	w.s.eventually(func() error {
		c := w.latest.Load()
		a := c.Agents[w.s.agentID]
		if doubt := c.Doubt(time.Now()); doubt != "" || !holds(c, cmp.Or(a, &cluster.Agent{})) {
			return fmt.Errorf("never saw %s (doubt %q): %+v, roles %v", what, doubt, a, c.Roles)
		}
		return nil
	})
}

func (w *watcher) doubts(why string) {
	w.s.t.Helper()
	w.s.eventually(func() error {
		if doubt := w.latest.Load().Doubt(time.Now()); !strings.Contains(doubt, why) {
			return fmt.Errorf("the doubt is %q; want %q", doubt, why)
		}
		return nil
	})
}

func (w *watcher) seesTask(health cluster.Health) {
	w.s.t.Helper()
	w.sees(fmt.Sprintf("one running task whose health is %q", health), func(_ *cluster.Snapshot, a *cluster.Agent) bool {
		return len(a.Tasks) == 1 && a.Tasks[0].State == cluster.Running && a.Tasks[0].Health == health
	})
}

func (w *watcher) agent() *cluster.Agent { return w.latest.Load().Agents[w.s.agentID] }

func oneCPUFor(role string) change.ReserveCall {
	to := resources.Reservation{Role: role, Dynamic: true, Labels: []resources.Label{{Key: "attrctl", Value: "role"}}}
	return change.ReserveCall{Resources: must(resources.Parse("cpus:1", "*")), To: &to}
}

func TestPictureFollowsTasksAndTheirHealth(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{})
	w := s.watch()
	f := s.addFramework(minicluster.FrameworkOptions{Name: "a/b c", Roles: []string{"batch", "web/eu"}, GPUs: true})
	task := must(f.Launch(s.ctx, minicluster.TaskOptions{
		Name: "shop", Role: "web/eu", Port: true, CPUs: 0.5, Health: &minicluster.HealthOptions{},
		Labels: map[string]string{"attrctl.floor": "2", "other": "x"},
	}))
	w.seesTask(cluster.Healthy)
	got := w.agent().Tasks[0]
	if got.Job != (change.Job{Framework: f.ID(), Name: "shop"}) || got.Role != "web/eu" || got.Size.CPUs != 0.5 ||
		got.Started.IsZero() || !maps.Equal(got.Labels, map[string]string{"attrctl.floor": "2"}) {
		t.Errorf("the task is %+v", got)
	}
	if used, want := w.agent().Used, must(s.client().Observe(s.ctx, s.agentID, false)).Used; !used.Equal(want) || len(used.Named("ports")) != 1 {
		t.Errorf("%s is used; the master says %s", used, want)
	}

	s.check(task.SetHealthy(false))
	w.seesTask(cluster.Unhealthy)
	s.watch().seesTask(cluster.Unhealthy)
	s.check(task.SetHealthy(true))
	w.seesTask(cluster.Healthy)
	s.check(task.Kill(s.ctx))
	w.sees("no task", func(_ *cluster.Snapshot, a *cluster.Agent) bool { return len(a.Tasks)+len(a.Used) == 0 })

	must(f.Launch(s.ctx, minicluster.TaskOptions{Health: &minicluster.HealthOptions{After: time.Hour}}))
	w.seesTask(cluster.Pending)
	s.check(f.Suppress(s.ctx, "web/eu"))
	w.sees("a suppressed role", func(c *cluster.Snapshot, _ *cluster.Agent) bool {
		got := c.Frameworks[f.ID()]
		return got != nil && got.GPUs && got.Connected && len(got.Roles) == 2 && slices.Equal(got.Suppressed, []string{"web/eu"})
	})
	s.check(f.Teardown(s.ctx))
	w.sees("no framework", func(c *cluster.Snapshot, a *cluster.Agent) bool { return len(c.Frameworks)+len(a.Tasks) == 0 })
}

func TestOurOwnCallsAreInThePictureWhenTheyReturn(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{Attributes: "rack:a;size:1.50;slots:[1-3,7-9]"})
	w := s.watch()
	w.sees("the agent", func(_ *cluster.Snapshot, a *cluster.Agent) bool { return a.Active })
	before := w.agent()
	if view := must(w.Observe(s.ctx, s.agentID, true)); w.agent() != before || view.Since.Sub(before.Since).Abs() > time.Microsecond {
		t.Errorf("a read that found nothing new made %+v of %+v", w.agent(), before)
	}
	after := func(what string, err error, holds func(*cluster.Agent, cluster.Role) bool) {
		t.Helper()
		if role := w.latest.Load().Roles["web"]; err != nil || !holds(w.agent(), role) {
			t.Fatalf("after %s: %+v, %+v, %v", what, w.agent(), role, err)
		}
	}
	after("deactivating", w.Deactivate(s.ctx, s.agentID), func(a *cluster.Agent, _ cluster.Role) bool { return a.Deactivated && !a.Active })
	after("reserving", w.Reserve(s.ctx, s.agentID, oneCPUFor("web")), func(a *cluster.Agent, _ cluster.Role) bool {
		return slices.ContainsFunc(a.Total, func(r resources.Resource) bool { return r.Role() == "web" })
	})
	after("reactivating", w.Reactivate(s.ctx, s.agentID), func(a *cluster.Agent, _ cluster.Role) bool { return a.Active })
	after("draining", w.Drain(s.ctx, s.agentID), func(a *cluster.Agent, _ cluster.Role) bool { return a.Drain != "" })
	after("a quota", w.SetQuota(s.ctx, "web", nil, map[string]float64{"cpus": 3}, true), func(_ *cluster.Agent, r cluster.Role) bool {
		return r.Limits["cpus"] == 3 && r.Weight == 1
	})
	after("a weight", w.SetWeight(s.ctx, "web", 2), func(_ *cluster.Agent, r cluster.Role) bool { return r.Limits["cpus"] == 3 && r.Weight == 2 })
}

func TestPictureFindsWhatHasNoEvent(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{})
	f := s.addFramework(minicluster.FrameworkOptions{})
	must(f.Launch(s.ctx, minicluster.TaskOptions{Executor: &minicluster.ExecutorOptions{ID: "pool"}}))
	w, other := s.watch(), s.client()
	w.seesTask(cluster.Unchecked)

	f.Disconnect()
	s.check(other.Deactivate(s.ctx, s.agentID))
	s.check(other.Reserve(s.ctx, s.agentID, oneCPUFor("web")))
	s.check(other.SetQuota(s.ctx, "web", map[string]float64{"cpus": 1}, map[string]float64{"cpus": 3}, true))
	s.check(other.SetWeight(s.ctx, "web", 2.5))
	s.schedule(w.agent().Hostname, w.agent().IP)
	w.sees("all of that", func(c *cluster.Snapshot, a *cluster.Agent) bool {
		return a.Deactivated && a.Maintenance && len(a.Executors) == 1 && a.Used.Scalar("cpus") == 0.2 && !c.Frameworks[f.ID()].Connected &&
			fmt.Sprint(c.Roles["web"]) == "{map[cpus:1] map[cpus:3] map[cpus:1] 2.5}"
	})
}

func TestPictureKnowsWhatACLsHide(t *testing.T) {
	for acl, object := range map[string]string{"view_tasks": "users", "view_frameworks": "users", "view_roles": "roles"} {
		t.Run(acl, func(t *testing.T) {
			rules := fmt.Sprintf(`{%q: [{"principals": {"type": "ANY"}, %q: {"type": "NONE"}}]}`, acl, object)
			s := begin(t, minicluster.Options{MasterFlags: map[string]string{"acls": rules}})
			s.addAgent(minicluster.AgentOptions{Resources: "cpus:2;mem:512;cpus(web):1"})
			must(s.addFramework(minicluster.FrameworkOptions{}).Launch(s.ctx, minicluster.TaskOptions{}))
			s.watch().doubts("allow " + acl)
		})
	}
}

func TestPictureDoubtsAMasterThatHasLostItsRegistry(t *testing.T) {
	s := begin(t, minicluster.Options{Elections: true})
	s.addAgent(minicluster.AgentOptions{})
	w := s.watch()
	s.check(w.SetWeight(s.ctx, "web", 2))
	s.check(w.Deactivate(s.ctx, s.agentID))
	w.sees("the agent", func(c *cluster.Snapshot, a *cluster.Agent) bool { return a.Deactivated && c.Roles["web"].Weight == 2 })
	leader := w.latest.Load().Leader

	s.check(s.agent.Stop())
	s.check(s.LoseRegistry(s.ctx))
	w.doubts("cannot be read")
	s.check(s.StartMaster(s.ctx))
	w.doubts("may have lost its registry")
	s.check(s.agent.Start())
	w.sees("the agent back", func(c *cluster.Snapshot, a *cluster.Agent) bool {
		return a.Active && len(c.Roles) == 0 && c.Leader != leader
	})
}
