package minicluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "minicluster" {
		minicluster.Main(os.Args[2:])
	}
	if len(os.Args) > 1 && os.Args[1] == "owner" {
		ownCluster(os.Args[2])
	}
	os.Exit(m.Run())
}

// patience bounds each test. It is long because machines are sometimes slow.
const patience = 5 * time.Minute

func options(dir string) minicluster.Options {
	return minicluster.Options{Dir: dir, MesosBin: os.Getenv("MESOS_BIN"), Self: []string{os.Args[0], "minicluster"}}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a cluster with one agent and one framework.
type fixture struct {
	*minicluster.Cluster
	ctx       context.Context
	agent     *minicluster.Agent
	framework *minicluster.Framework
}

func start(t *testing.T, agentOptions minicluster.AgentOptions, frameworkOptions minicluster.FrameworkOptions) fixture {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	c, err := minicluster.Start(ctx, options(t.TempDir()))
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	a, err := c.AddAgent(ctx, agentOptions)
	check(t, err)
	f, err := c.AddFramework(ctx, frameworkOptions)
	check(t, err)
	return fixture{c, ctx, a, f}
}

func (f fixture) launch(t *testing.T, options minicluster.TaskOptions) *minicluster.Task {
	t.Helper()
	task, err := f.framework.Launch(f.ctx, options)
	check(t, err)
	return task
}

func eventually(ctx context.Context, t *testing.T, what string, holds func() bool) {
	t.Helper()
	for tick := time.Tick(5 * time.Millisecond); !holds(); <-tick {
		if ctx.Err() != nil {
			t.Fatalf("never saw %s", what)
		}
	}
}

func run(argv []string) error { return exec.Command(argv[0], argv[1:]...).Run() }

func TestEveryLayoutGivesTheAgentItsFlags(t *testing.T) {
	for name, layout := range map[string]minicluster.Layout{"directory": minicluster.AttributeDirectory, "file": minicluster.AttributeFile, "files": minicluster.Files} {
		t.Run(name, func(t *testing.T) {
			f := start(t, minicluster.AgentOptions{Attributes: "level:1.5;rack:a", Resources: "cpus:2;mem:64;disk:9;ports:[1-2]", Layout: layout}, minicluster.FrameworkOptions{})
			offer, err := f.framework.WaitOffer(f.ctx, "node1", nil)
			check(t, err)
			if offer.Attributes.String() != "level:1.5;rack:a" || offer.Resources.Scalar("cpus") != 2 {
				t.Errorf("offer = %v", offer)
			}
			if directory := must(os.Stat(f.agent.AttributesPath)).IsDir(); directory != (layout == minicluster.AttributeDirectory) {
				t.Errorf("%s is a directory: %v", f.agent.AttributesPath, directory)
			}
		})
	}
}

func TestServiceCommandsMayBeRepeatedAndOverlap(t *testing.T) {
	f := start(t, minicluster.AgentOptions{}, minicluster.FrameworkOptions{})
	task := f.launch(t, minicluster.TaskOptions{})
	for _, argv := range [][]string{f.agent.StopCommand, f.agent.StartCommand} {
		var commands sync.WaitGroup
		for range 4 {
			commands.Go(func() {
				if err := run(argv); err != nil {
					t.Error(err)
				}
			})
		}
		commands.Wait()
	}
	check(t, f.agent.WaitReady(f.ctx))
	if f.agent.Starts() != 2 || !task.Alive() {
		t.Errorf("%d starts, task alive: %v", f.agent.Starts(), task.Alive())
	}
}

func TestSlowStopLeavesTheAgentRunningMeanwhile(t *testing.T) {
	f := start(t, minicluster.AgentOptions{}, minicluster.FrameworkOptions{})
	check(t, f.agent.SlowStop(200*time.Millisecond))
	began := time.Now()
	stopped := make(chan error, 1)
	go func() { stopped <- run(f.agent.StopCommand) }()
	check(t, f.agent.WaitExit(f.ctx))
	if took := time.Since(began); took < 200*time.Millisecond {
		t.Errorf("the agent was gone after %s", took)
	}
	check(t, <-stopped)
}

func TestSupervisorRestartsAnAgentThatExits(t *testing.T) {
	f := start(t, minicluster.AgentOptions{}, minicluster.FrameworkOptions{})
	stray := filepath.Join(f.agent.FlagDir, "work_dir.rpmnew")
	check(t, os.WriteFile(stray, []byte("/var/lib/mesos\n"), 0o644))
	check(t, f.agent.RestartAlways(time.Millisecond))
	check(t, f.agent.Signal(syscall.SIGKILL))
	eventually(f.ctx, t, "a restart loop", func() bool { return f.agent.Starts() >= 3 })
	if !strings.Contains(f.agent.Log(), "Failed to load unknown flag 'work_dir.rpmnew'") {
		t.Errorf("the log does not name the stray file:\n%s", f.agent.Log())
	}
	check(t, f.agent.Prestart([]string{"rm", "-f", stray}))
	check(t, f.agent.WaitReady(f.ctx))
}

func TestTasksGoWhereTheirConstraintSays(t *testing.T) {
	f := start(t, minicluster.AgentOptions{Attributes: "rack:a"}, minicluster.FrameworkOptions{})
	must(f.AddAgent(f.ctx, minicluster.AgentOptions{Attributes: "rack:b"}))
	task := f.launch(t, minicluster.TaskOptions{
		Constraint: must(attributes.ParseSelector("rack=b")), Labels: map[string]string{"team": "web"},
		Command: `test "$(pwd -P)" = "$(cd "$MESOS_SANDBOX"; pwd -P)" && echo hello`,
	})
	check(t, task.Wait(f.ctx, mesos.TASK_FINISHED))
	if stdout := must(os.ReadFile(filepath.Join(task.Sandbox(), "stdout"))); task.Agent != "node2" || !strings.Contains(string(stdout), "hello\n") {
		t.Errorf("ran on %s and printed %q", task.Agent, stdout)
	}
}

func TestTasksShareALongLivedExecutor(t *testing.T) {
	f := start(t, minicluster.AgentOptions{}, minicluster.FrameworkOptions{})
	options := minicluster.TaskOptions{CPUs: 1, Executor: &minicluster.ExecutorOptions{CPUs: 0.5}}
	first, second := f.launch(t, options), f.launch(t, options)
	check(t, f.agent.Restart(f.ctx))
	check(t, first.Kill(f.ctx))
	check(t, first.Wait(f.ctx, mesos.TASK_KILLED))
	if cpus := must(f.agent.Info(f.ctx)).Allocated.Scalar("cpus"); cpus != 1.5 || !second.Alive() {
		t.Errorf("%v cpus allocated, second task alive: %v", cpus, second.Alive())
	}
	check(t, f.framework.Teardown(f.ctx))
	eventually(f.ctx, t, "the teardown end the task", func() bool { return !second.Alive() })
}

func TestTaskWritesToItsFrameworksVolume(t *testing.T) {
	f := start(t, minicluster.AgentOptions{}, minicluster.FrameworkOptions{Roles: []string{"db"}})
	reserved, err := f.framework.Reserve(f.ctx, f.agent, "db", "disk:100;cpus:1")
	check(t, err)
	dir, err := f.framework.CreateVolume(f.ctx, f.agent, reserved[0], "v1")
	check(t, err)
	f.launch(t, minicluster.TaskOptions{Volume: "v1", Command: "touch data/kept; exec sleep 1000"})
	eventually(f.ctx, t, "the task's file", func() bool { _, err := os.Stat(filepath.Join(dir, "kept")); return err == nil })
	if allocated := must(f.agent.Info(f.ctx)).Allocated.String(); !strings.Contains(allocated, "cpus(db)") {
		t.Errorf("the task did not copy the reservation: %s", allocated)
	}
}

func TestCloseLeavesNothingRunning(t *testing.T) {
	f := start(t, minicluster.AgentOptions{}, minicluster.FrameworkOptions{})
	forked := filepath.Join(f.agent.Dir, "forked")
	stubborn := f.launch(t, minicluster.TaskOptions{Command: "trap '' TERM; sleep 1000 & echo $! > " + forked + "; wait"})
	custom := f.launch(t, minicluster.TaskOptions{Executor: &minicluster.ExecutorOptions{}})
	pids := []int{stubborn.PID(), custom.PID()}
	for _, c := range must(f.agent.Call(f.ctx, &agent.Call{Type: agent.Call_GET_CONTAINERS})).GetContainers.Containers {
		pids = append(pids, int(c.ContainerStatus.GetExecutorPID()))
	}
	eventually(f.ctx, t, "the task name its child", func() bool {
		text, _ := os.ReadFile(forked) // it may not be there yet
		return strings.HasSuffix(string(text), "\n")
	})
	// An agent with a new ID, started by someone else, knows nothing of those executors.
	check(t, f.agent.RestartAlways(time.Millisecond))
	check(t, run(f.agent.StopCommand))
	check(t, os.Remove(filepath.Join(f.agent.WorkDir, "meta/slaves/latest")))
	check(t, run(f.agent.StartCommand))
	check(t, f.agent.WaitReady(f.ctx))
	pids = append(pids, f.agent.PID(), must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(forked)))))))

	check(t, f.Close())
	for _, pid := range pids {
		if proc.Alive(pid) {
			t.Errorf("process %d of %v still runs", pid, pids)
		}
	}
	if _, err := f.Agents(f.ctx); err == nil {
		t.Error("the master still answers")
	}
	if run(f.agent.StartCommand) == nil {
		t.Error("the agent could be started again")
	}
}

// ownCluster runs a task, prints its PID and exits without closing the cluster.
func ownCluster(dir string) {
	ctx := context.Background()
	c := must(minicluster.Start(ctx, options(dir)))
	must(c.AddAgent(ctx, minicluster.AgentOptions{}))
	fmt.Print(must(must(c.AddFramework(ctx, minicluster.FrameworkOptions{})).Launch(ctx, minicluster.TaskOptions{})).PID())
	os.Exit(0)
}

func TestClusterEndsWithItsOwner(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a local cluster needs Linux or FreeBSD")
	}
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	pid := must(strconv.Atoi(string(must(exec.CommandContext(ctx, os.Args[0], "owner", t.TempDir()).Output()))))
	eventually(ctx, t, "the task end", func() bool { return !proc.Alive(pid) })
}

func BenchmarkClusterWithATask(b *testing.B) {
	for b.Loop() {
		c := must(minicluster.Start(b.Context(), options(b.TempDir())))
		must(c.AddAgent(b.Context(), minicluster.AgentOptions{}))
		must(must(c.AddFramework(b.Context(), minicluster.FrameworkOptions{})).Launch(b.Context(), minicluster.TaskOptions{}))
		must(0, c.Close())
	}
}

func BenchmarkStopAndStartCommands(b *testing.B) {
	c := must(minicluster.Start(b.Context(), options(b.TempDir())))
	defer c.Close()
	a := must(c.AddAgent(b.Context(), minicluster.AgentOptions{}))
	for b.Loop() {
		must(0, errors.Join(run(a.StopCommand), run(a.StartCommand)))
	}
}
