package mesossim_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestDeactivationStopsOffersAndOutlastsARestart(t *testing.T) {
	s := follow(t, "deactivate", minicluster.AgentOptions{Attributes: "rack:a"})
	f := s.addFramework(holding)
	task := s.launch(f, sized("t"))
	s.offer(f)
	s.replay("REACTIVATE_AGENT")
	s.replayed()
	s.replay("DEACTIVATE_AGENT")
	s.replayed()
	s.replay("DEACTIVATE_AGENT", "DEACTIVATE_AGENT")
	s.replayed()
	s.replay("GET_AGENTS")
	s.observe(s.look(task, func() seen { return seen{"offers_held": len(f.HeldOffers())} }))
	s.softRestart("attributes", "rack:b")
	s.observe(s.look(nil))
	s.replay("/master/slaves", "REACTIVATE_AGENT")
	s.observe(func() seen { return seen{"offer": s.offer(f).Attributes.Map()} })
}

// trapping starts a task that runs a command at SIGTERM.
func (s *scenario) trapping(f *minicluster.Framework, options minicluster.TaskOptions, action string) *minicluster.Task {
	s.t.Helper()
	options.Command = "trap '" + action + "' TERM; touch ready; while :; do sleep 1000 & wait; done"
	task := s.launch(f, options)
	s.until("the trap set", func() bool { return inSandbox(task, "ready") })
	return task
}

func inSandbox(task *minicluster.Task, name string) bool {
	_, err := os.Stat(filepath.Join(task.Sandbox(), name))
	return err == nil
}

func (s *scenario) drained() bool {
	return must(s.agent.Info(s.ctx)).DrainInfo.GetState() == mesos.DrainState_DRAINED
}

func TestDrainKillsEveryTaskAndCannotBeCalledOff(t *testing.T) {
	s := follow(t, "drain", minicluster.AgentOptions{Attributes: "rack:a"})
	f := s.addFramework(holding)
	quick := s.launch(f, sized("quick"))
	options := sized("slow")
	options.GracePeriod = 10 * time.Second // as in the transcript; the calls during the drain must fit in it
	slow := s.trapping(f, options, "")
	began := time.Now()
	s.replay("DRAIN_AGENT")
	s.until("the quick task end", func() bool { return !quick.Alive() })
	s.replayed()
	// Mesos still counted the quick task, whose end the executor had yet to notice.
	s.check(quick.Wait(s.ctx, mesos.TASK_KILLED))
	s.renames = []string{`{"value": 2.0}`, `{"value": 1.0}`, `{"value": 128.0}`, `{"value": 64.0}`}
	s.replay("GET_AGENTS", "REACTIVATE_AGENT")
	s.replayed()

	s.until("DRAINED", s.drained)
	lingering := s.look(nil)()
	if took := time.Since(began); took < options.GracePeriod {
		t.Errorf("the drain cut the task's grace period to %s", took)
	}
	ended := s.lines[0]
	s.skip("DRAINED")
	s.replay("GET_AGENTS")
	s.observe(func() seen { return lingering })
	s.until("drain.config go", func() bool { return s.look(nil)()["drain_config_on_agent"] == false })
	s.replayed()
	s.softRestart("attributes", "rack:b")
	s.observe(s.look(nil))
	s.replay("REACTIVATE_AGENT")
	next := s.launch(f, sized("next"))
	s.observe(func() seen { return seen{"new_task_alive": next.Alive()} })
	s.skip("operator_events")

	s.lines = append(s.lines, ended) // it holds the histories as they were at the very end
	s.observe(func() seen {
		return seen{"slow_alive": slow.Alive(), "states": seen{"quick": states(quick), "slow": states(slow), "next": states(next)}}
	})
}

// withAbsentFramework starts a task, and disconnects its framework.
func withAbsentFramework(t *testing.T) (*scenario, *minicluster.Framework, *minicluster.Task) {
	s := follow(t, "drain-blocked", minicluster.AgentOptions{})
	f := s.addFramework(holding)
	task := s.launch(f, sized("t"))
	f.Disconnect()
	s.until("the master miss the framework", func() bool {
		return !must(s.Call(s.ctx, &master.Call{Type: master.Call_GET_FRAMEWORKS})).GetFrameworks.Frameworks[0].Connected
	})
	return s, f, task
}

func TestDrainWaitsForFrameworksAndRefusesMaintenance(t *testing.T) {
	s, f, task := withAbsentFramework(t)
	s.replay("DRAIN_AGENT")
	s.replay("GET_TASKS", "REACTIVATE_AGENT")
	s.observe(s.look(task), "reactivate")
	s.addAgent(minicluster.AgentOptions{})
	s.replay("UPDATE_MAINTENANCE_SCHEDULE", "DRAIN_AGENT", "DEACTIVATE_AGENT")
	s.replayed("deactivate")

	s.check(f.Reconnect(s.ctx))
	s.until("DRAINED once the framework is back", s.drained)
}

func TestIdleExecutorKeepsADrainAliveOnTheAgent(t *testing.T) {
	s := follow(t, "long-lived-executor", minicluster.AgentOptions{})
	f := s.addFramework(holding)
	before := s.offer(f)
	options := sized("t")
	options.Executor = &minicluster.ExecutorOptions{ID: "e"}
	s.launch(f, options)
	s.observe(func() seen {
		after := s.offer(f)
		return seen{"before": brief(before.Resources), "after": brief(after.Resources), "executor_ids": []seen{{"value": after.Executors[0]}}}
	})
	s.replay("DRAIN_AGENT")
	s.until("DRAINED", s.drained)
	s.replay("GET_EXECUTORS", "RESERVE_RESOURCES")
	s.observe(s.look(nil), "reserve_all_cpus")
	s.replay("REACTIVATE_AGENT")
	s.observe(s.look(must(f.Submit(s.ctx, sized("lost")))))
	s.replay("GET_CONTAINERS")
	s.aimAt("e")
	s.replay("KILL_CONTAINER")
	s.replayed()
	s.observe(s.look(nil))
	s.observe(s.look(s.launch(f, sized("new"))))
}

func TestKillContainerFailsATaskWithoutSignallingIt(t *testing.T) {
	s := follow(t, "evict-one-task", minicluster.AgentOptions{})
	f := s.addFramework(holding)
	stays, goes := s.launch(f, sized("stays")), s.trapping(f, sized("goes"), "touch signalled")
	s.replay("GET_CONTAINERS")
	s.aimAt("goes")
	s.replay("KILL_CONTAINER")
	s.observe(func() seen {
		return seen{
			"states": seen{"stays": states(stays), "goes": states(goes)}, "goes_alive": goes.Alive(), "stays_alive": stays.Alive(),
			"task_saw_sigterm": inSandbox(goes, "signalled"),
		}
	})
}

func TestOnlyASecondDrainEndsOneWhoseFrameworkWasRemoved(t *testing.T) {
	s, f, task := withAbsentFramework(t)
	s.lines = nil // no transcript goes this way
	drain := &master.Call{
		Type:       master.Call_DRAIN_AGENT,
		DrainAgent: &master.Call_DrainAgent{AgentID: mesos.AgentID{Value: must(s.agent.Info(s.ctx)).ID}},
	}
	must(s.Call(s.ctx, drain))
	s.until("the task end", func() bool { return !task.Alive() })
	must(s.Call(s.ctx, &master.Call{
		Type: master.Call_TEARDOWN, Teardown: &master.Call_Teardown{FrameworkID: mesos.FrameworkID{Value: f.ID()}},
	}))
	s.until("drain.config go", func() bool { return s.look(nil)()["drain_config_on_agent"] == false })
	if s.drained() {
		t.Fatal("the teardown ended the drain")
	}
	must(s.Call(s.ctx, drain))
	s.until("DRAINED", s.drained)
}
