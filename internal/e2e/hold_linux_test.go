package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"golang.org/x/sys/unix"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sys/hold"
	"github.com/attrctl/attrctl/internal/sys/ps"
)

func needsHold(t *testing.T) {
	t.Helper()
	if !hold.Permitted() {
		t.Skip("this system does not let us trace our own processes")
	}
}

// exitsOnCue is a task that finish ends with this status.
func exitsOnCue(status int) minicluster.TaskOptions {
	return minicluster.TaskOptions{Command: fmt.Sprint("until [ -e done ]; do sleep 0.05; done; exit ", status)}
}

// outliveExecutors gives command executors that have reaped their tasks the time to exit.
func outliveExecutors(t *testing.T, tasks ...*minicluster.Task) {
	t.Helper()
	for _, task := range tasks {
		finish(t, task)
		eventually(t, task.ID+" exits", func() bool { return !task.Alive() })
	}
	time.Sleep(1500 * time.Millisecond)
}

func executorOf(t *testing.T, task *minicluster.Task) int {
	t.Helper()
	stat, ok := ps.ReadStat(task.PID())
	if !ok {
		t.Fatalf("task %s has no process", task.ID)
	}
	return stat.Parent
}

// runsFreely fails unless the task runs, and is neither traced nor stopped.
func runsFreely(t testing.TB, task *minicluster.Task) {
	t.Helper()
	stillRuns(t, task)
	eventually(t, task.ID+" is neither traced nor stopped", func() bool {
		stat, _ := ps.ReadStat(task.PID())
		return !stat.Stopped && ps.Status(task.PID(), "TracerPid") == "0"
	})
}

func TestTasksThatExitWhileTheAgentIsAwayKeepTheirResults(t *testing.T) {
	needsHold(t)
	s := newSite(t)
	h := s.addTrappedHost(minicluster.AgentOptions{Attributes: "rack:a"})
	h.startDaemon()
	h.awaitReady()
	f := s.framework(minicluster.FrameworkOptions{})
	good, bad, steady := s.launch(f, exitsOnCue(0)), s.launch(f, exitsOnCue(3)), s.launch(f, minicluster.TaskOptions{})

	away := h.trapService("start-before")
	set := s.attrctl("set", h.Name, "ssd=true")
	eventually(t, "the agent is away", away.sprung)
	h.daemon.kill()
	outliveExecutors(t, good, bad)
	away.release()
	h.startDaemon()

	set.succeeds()
	check(t, good.Wait(s.ctx, mesos.TASK_FINISHED))
	check(t, bad.Wait(s.ctx, mesos.TASK_FAILED))
	contains(t, bad.Statuses()[len(bad.Statuses())-1].GetMessage(), "exited with status 3")
	runsFreely(t, steady)
}

// trace does what a debugger does, until the test ends.
func trace(t *testing.T, task *minicluster.Task) {
	t.Helper()
	seized := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread, and with it the trace, ends with this goroutine
		seized <- unix.PtraceSeize(task.PID())
		<-t.Context().Done()
	}()
	check(t, <-seized)
}

func TestATaskThatCannotBeHeldIsWaitedForOrNamedAsARisk(t *testing.T) {
	needsHold(t)
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	f := s.framework(minicluster.FrameworkOptions{})
	traced, other := s.launch(f, minicluster.TaskOptions{Name: "traced"}), s.launch(f, minicluster.TaskOptions{Name: "other"})
	trace(t, traced)

	plan := s.attrctl("set", h.Name, "ssd=true", "--tasks", "keep", "--dry-run").succeeds()
	contains(t, plan, traced.ID, "would be reported as failed if it exited", "traces it already")
	if strings.Contains(plan, other.ID) {
		t.Errorf("the plan names a task that can be held:\n%s", plan)
	}
	s.givesUp("set", h.Name, "ssd=true").fails("deadline", traced.ID)
	h.started(1)
}

func TestAStoppedExecutorIsWaitedForEvenUnderKeep(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	executor := executorOf(t, task)
	check(t, syscall.Kill(executor, syscall.SIGSTOP))
	set := s.attrctl("set", h.Name, "ssd=true", "--tasks", "keep")
	set.says("is stopped and would not reconnect")
	h.started(1)
	check(t, syscall.Kill(executor, syscall.SIGCONT))
	set.succeeds()
	runsFreely(t, task)
}
