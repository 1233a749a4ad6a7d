package executors

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/hold"
	"github.com/attrctl/attrctl/internal/sys/ps"
)

// A host has an agent with one command task.
type host struct {
	Local
	t     *testing.T
	agent change.AgentView
}

func newHost(t *testing.T) host {
	h := host{Local: New(t.TempDir(), t.TempDir()), t: t}
	h.agent.AgentID = "S0"
	h.agent.Tasks = []change.Task{{
		ID: "job", Executor: "job", Command: true, Phase: change.Running, Framework: change.Framework{ID: "F0", Checkpoint: true},
	}}
	return h
}

func (h host) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h host) ref() change.TaskRef { return h.agent.Tasks[0].Ref() }

func (h host) write(path, text string) {
	h.check(os.MkdirAll(filepath.Dir(path), 0o755))
	h.check(os.WriteFile(path, []byte(text), 0o644))
}

func (h host) inspect() change.Task { return h.Inspect(h.t.Context(), h.agent)[0] }

// startExecutor runs a script that prints the PIDs of its children, and then waits.
func (h host) startExecutor(script string, attr syscall.SysProcAttr) (children []int) {
	cmd := exec.Command("sh", "-c", script+"; read end")
	attr.Setpgid = true
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "MESOS_EXECUTOR_ID=job", "MESOS_FRAMEWORK_ID=F0"), &attr
	_, err := cmd.StdinPipe()
	h.check(err)
	out, err := cmd.StdoutPipe()
	h.check(err)
	first := 1
	if err := cmd.Start(); attr.Cloneflags == 0 {
		h.check(err)
		first = cmd.Process.Pid
	} else if err != nil {
		h.t.Skip("no namespaces here:", err)
	}
	h.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	h.check(err)
	for _, word := range strings.Fields(line) {
		var pid int
		_, err := fmt.Sscan(word, &pid)
		h.check(err)
		children = append(children, pid)
	}
	h.write(h.run("S0", h.ref()).PIDFile(), fmt.Sprint(first))
	return children
}

func (h host) hold() (ending []change.TaskRef, unheld map[change.TaskRef]error) {
	if !hold.Permitted() {
		h.t.Skip("this system does not let us trace our own processes")
	}
	return h.Hold("S0", []change.TaskRef{h.ref()}, time.Minute)
}

func TestTheTaskIsHeldAndItsHealthCheckIsNot(t *testing.T) {
	h := newHost(t)
	children := h.startExecutor("sleep 100 & task=$!; sleep 100 & echo $task $!", syscall.SysProcAttr{})
	if ending, unheld := h.hold(); len(ending)+len(unheld) > 0 {
		t.Fatalf("ending %v, unheld %v", ending, unheld)
	}
	if task, check := ps.Status(children[0], "TracerPid"), ps.Status(children[1], "TracerPid"); task == "0" || check != "0" {
		t.Errorf("the task's tracer is %s, and the check's %s", task, check)
	}
	if task := h.inspect(); task.Unheld+task.Hazard != "" {
		t.Errorf("our own hold counts against the task: %+v", task)
	}
	h.check(h.Release(t.Context()))
}

func TestATaskThatHasJustExitedIsEndingAndNoRisk(t *testing.T) {
	h := newHost(t)
	h.startExecutor("echo", syscall.SysProcAttr{})
	if ending, unheld := h.hold(); len(ending) != 1 || len(unheld) > 0 || h.inspect().Unheld != "" {
		t.Errorf("ending %v, unheld %v", ending, unheld)
	}
}

func TestAnExecutorThatWaitsForTheAgentNeedsNoHold(t *testing.T) {
	h := newHost(t)
	h.write(h.run("S0", h.ref()).HTTPMarker(), "")
	if ending, unheld := h.hold(); len(ending)+len(unheld) > 0 || h.inspect().Unheld != "" {
		t.Errorf("ending %v, unheld %v", ending, unheld)
	}
}

func TestAStrangerWithTheExecutorsNumberIsLeftAlone(t *testing.T) {
	h := newHost(t)
	h.write(h.run("S0", h.ref()).PIDFile(), fmt.Sprint(os.Getpid()))
	if _, unheld := h.hold(); len(unheld) != 1 || !strings.Contains(h.inspect().Unheld, "does not see") {
		t.Errorf("unheld %v, and the task is %+v", unheld, h.inspect())
	}
}

func TestAnAgentWithPIDsOfItsOwnIsAHazard(t *testing.T) {
	h := newHost(t)
	h.startExecutor("sleep 100 & echo $!", syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID})
	if task := h.inspect(); !strings.Contains(task.Hazard, "runs in a container") {
		t.Errorf("the task is %+v", task)
	}
}

func TestAnExecutorThatDoesNotAnswerIsAHazard(t *testing.T) {
	h := newHost(t)
	h.startExecutor("sleep 100 & echo $!", syscall.SysProcAttr{})
	port, err := net.Listen("tcp", "127.0.0.1:0")
	h.check(err)
	defer port.Close()
	h.write(h.run("S0", h.ref()).AddressFile(), "executor(1)@"+port.Addr().String())
	h.agent.Flags = map[string]string{"executor_reregistration_timeout": "0.2secs"}
	if task := h.inspect(); !strings.Contains(task.Hazard, "has not answered for 200ms") {
		t.Errorf("the task is %+v", task)
	}

	go func() {
		for conn, err := port.Accept(); err == nil; conn, err = port.Accept() {
			conn.Close()
		}
	}()
	h.agent.Flags["executor_reregistration_timeout"] = "15secs"
	if task := h.inspect(); task.Hazard != "" {
		t.Errorf("one that answers is %+v", task)
	}
}

func TestAContainerIsKnownByTheCgroupThatItsRuntimeKills(t *testing.T) {
	id := strings.Repeat("0123456789abcdef", 4)
	for cgroups, want := range map[string]string{
		"0::/system.slice/docker-" + id + ".scope\n":                        id[:12],
		"5:freezer:/mesos/x\n4:devices:/docker/" + id + "\n0::/\n":          id[:12],
		"4:devices:/mesos/x\n0::/docker/" + id + "\n":                       "",
		"0::/system.slice/mesos-slave.service\n":                            "",
		"4:devices:/mesos/0f6c1c7e-6b3e-4c57-9d1c-3b1f0e7a9c11\n0::/init\n": "",
	} {
		if got := containerIn(cgroups); got != want {
			t.Errorf("%q is in %q, want %q", cgroups, got, want)
		}
	}
}
