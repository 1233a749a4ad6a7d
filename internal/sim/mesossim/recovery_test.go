package mesossim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

// These behaviours of Mesos have no transcript.

func withTask(t *testing.T, options minicluster.AgentOptions, task minicluster.TaskOptions) (*scenario, *minicluster.Task) {
	t.Helper()
	s := begin(t, minicluster.Options{})
	s.addAgent(options)
	return s, s.launch(s.addFramework(holding), task)
}

func TestRestartFailsAStagingTask(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{})
	task := must(s.addFramework(holding).Submit(s.ctx, minicluster.TaskOptions{Staging: 50 * time.Second, Labels: map[string]string{"team": "web"}}))
	s.until("the task queued", func() bool {
		queued := must(s.agent.Call(s.ctx, &agent.Call{Type: agent.Call_GET_STATE})).GetState.GetTasks.QueuedTasks
		return len(queued) == 1 && queued[0].GetState() == mesos.TASK_STAGING && queued[0].Labels.Labels[0].GetValue() == "web"
	})
	metrics := must(s.agent.Call(s.ctx, &agent.Call{Type: agent.Call_GET_METRICS, GetMetrics: &agent.Call_GetMetrics{}})).GetMetrics.Metrics
	if !slices.ContainsFunc(metrics, func(m mesos.Metric) bool { return m.Name == "slave/tasks_staging" && m.GetValue() == 1 }) {
		t.Errorf("no task is staging in %v", metrics)
	}
	s.restart()
	// Real Mesos says either, by how far the launch had come.
	if s.until("the task end", task.Ended); task.State() != mesos.TASK_FAILED && task.State() != mesos.TASK_LOST {
		t.Errorf("the task ended as %s", task.State())
	}
}

func TestStagingTaskRunsInTheEnd(t *testing.T) {
	s, task := withTask(t, minicluster.AgentOptions{}, minicluster.TaskOptions{Staging: 100 * time.Millisecond, Command: "true"})
	s.check(task.Wait(s.ctx, mesos.TASK_FINISHED))
	s.until("its executor go", func() bool { return len(must(s.agent.Info(s.ctx)).Allocated) == 0 })
}

func TestRecoveryTakesItsWholeTimeoutAndOnlyV1HealthShowsIt(t *testing.T) {
	s, task := withTask(t, minicluster.AgentOptions{Flags: map[string]string{"executor_reregistration_timeout": "3secs"}}, sized("t"))
	s.check(s.agent.Stop())
	began := time.Now()
	s.check(s.agent.Start())
	s.until("/health answer", func() bool {
		got, _ := s.send(entry{To: "node1", Get: "/health"})
		return got.status == http.StatusOK
	})
	if got := must(s.send(entry{To: "node1", Request: []byte(`{"type": "GET_HEALTH"}`)})); got.status != http.StatusServiceUnavailable && time.Since(began) < 3*time.Second {
		t.Errorf("GET_HEALTH in recovery = %+v", got)
	}
	s.check(s.agent.WaitReady(s.ctx))
	if took := time.Since(began); took < 3*time.Second || !task.Alive() {
		t.Errorf("recovery took %s, task alive: %v", took, task.Alive())
	}
}

func TestStoppingARecoveringAgentKillsItsCommandTasks(t *testing.T) {
	if os.Getenv("MESOS_BIN") != "" {
		t.Skip("real Mesos does this only at some moments of a recovery; the stand-in does it at all of them")
	}
	s, task := withTask(t, minicluster.AgentOptions{Flags: map[string]string{"executor_reregistration_timeout": "15secs"}}, sized("t"))
	s.check(s.agent.Stop())
	before := len(s.agent.Log())
	s.check(s.agent.Start())
	s.until("the executor come back", func() bool { return strings.Contains(s.agent.Log()[before:], "re-registration message from executor") })
	s.check(s.agent.Stop())
	s.until("the task end", func() bool { return !task.Alive() })
}

func TestCommandThatSucceedsWhileTheAgentIsDownFails(t *testing.T) {
	s, task := withTask(t, minicluster.AgentOptions{}, minicluster.TaskOptions{Command: "until [ -e done ]; do sleep 0.05; done"})
	s.check(s.agent.Stop())
	s.check(os.WriteFile(filepath.Join(task.Sandbox(), "done"), nil, 0o644))
	s.until("the executor give up", func() bool { return !proc.Alive(int(task.Statuses()[0].ContainerStatus.GetExecutorPID())) })
	s.restart()
	s.check(task.Wait(s.ctx, mesos.TASK_FAILED))
}

func TestAgentSilentlyTakesANewID(t *testing.T) {
	for name, damage := range map[string]func(*scenario) error{
		"empty checkpoint":   func(s *scenario) error { return os.Truncate(s.checkpointPath(), 0) },
		"missing checkpoint": func(s *scenario) error { return os.Remove(s.checkpointPath()) },
		"reboot with other flags": func(s *scenario) error {
			s.setFlag("attributes", "rack:b")
			return os.WriteFile(filepath.Join(s.agent.WorkDir, "meta/boot_id"), []byte("an earlier boot"), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, minicluster.Options{})
			s.addAgent(minicluster.AgentOptions{Attributes: "rack:a"})
			s.check(s.agent.Stop())
			s.check(damage(s))
			s.restart()
			if info := must(s.agent.Info(s.ctx)); info.ID == s.agentID || !info.Active {
				t.Errorf("the agent is %s, active: %v", info.ID, info.Active)
			}
		})
	}
}

func TestAgentThatReturnsUnderAnotherHostnameIsShutDown(t *testing.T) {
	s, task := withTask(t, minicluster.AgentOptions{}, sized("t"))
	s.check(s.agent.Stop())
	s.setFlag("hostname", "node9")
	s.check(os.WriteFile(s.checkpointPath(), []byte(strings.Replace(string(must(os.ReadFile(s.checkpointPath()))), "node1", "node9", 1)), 0o600))
	must(s.agent.Run(s.ctx))
	s.until("the task end", func() bool { return !task.Alive() })
}

func TestBadFlagsAreFatal(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{})
	resourcesFile := filepath.Join(s.agent.Dir, "resources")
	s.check(os.WriteFile(resourcesFile, []byte("cpus:4;mem:4096\n"), 0o644))
	for _, c := range []struct{ file, value, says string }{
		{"work_dir.rpmnew", "/tmp", "Failed to load unknown flag 'work_dir.rpmnew'"},
		{"?no-switch_user", "", "Flag 'switch_user' is already loaded"},
		{"strict", "maybe", "Failed to load flag 'strict'"},
		{"gc_delay", "5s", "Failed to load flag 'gc_delay'"},
		{"attributes", "rack:{a,b}", "attribute"},
		{"resources", "file://" + resourcesFile, "Failed to determine agent resources"},
	} {
		s.setFlag(c.file, c.value)
		if end := s.failedRestart()(); end["exit"] == 0 || !strings.Contains(fmt.Sprint(end["log"]), c.says) {
			t.Errorf("%s=%s: exit status %v, and no %q in:\n%s", c.file, c.value, end["exit"], c.says, end["log"])
		}
		s.check(os.Remove(filepath.Join(s.agent.FlagDir, c.file)))
	}
}

func TestCommandLineBeatsEnvironmentAndAbsentResourcesAreDetected(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{Resources: "cpus(web):1;disk:0", Flags: map[string]string{"default_role": "batch"}})
	s.check(s.agent.Stop())
	s.check(os.Remove(filepath.Dir(s.checkpointPath())))
	s.check(os.MkdirAll(filepath.Join(s.agent.Dir, "etc/default"), 0o755))
	s.check(os.WriteFile(filepath.Join(s.agent.Dir, "etc/default/mesos-slave"), []byte("MESOS_attributes=rack:a\nMESOS_RESOURCES=cpus:9\n"), 0o644))
	s.restart()

	var state struct {
		ID, Version, Hostname, PID string
		Started                    float64 `json:"start_time"`
		Flags, Attributes          map[string]string
		Reserved                   map[string][]struct{ Name string } `json:"reserved_resources_full"`
	}
	s.check(json.Unmarshal([]byte(must(s.send(entry{To: "node1", Get: "/state"})).body), &state))
	got := fmt.Sprintln(state.ID, state.Version, state.Hostname, canonicalText(state.PID), state.Started > 0, state.Flags["default_role"], state.Attributes, state.Reserved)
	want := fmt.Sprintln(s.masterID+"-S1", "1.11.0 node1 slave(1)@ADDRESS true batch map[rack:a] map[batch:[{mem} {ports}] web:[{cpus}]]")
	if got != want {
		t.Errorf("/state has\n%swant\n%s", got, want)
	}
}
