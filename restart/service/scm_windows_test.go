package service

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

func TestSettingsThatMakeAStopUnsafe(t *testing.T) {
	for name, c := range map[string]struct {
		state           svc.State
		start           uint32
		onFailure       int
		hazard, refusal bool
	}{
		"restart on failure": {onFailure: mgr.ServiceRestart},
		"command on failure": {onFailure: mgr.RunCommand, hazard: true},
		"reboot on failure":  {onFailure: mgr.ComputerReboot, refusal: true},
		"disabled":           {start: mgr.StartDisabled, refusal: true},
		"stopped":            {state: svc.Stopped, refusal: true},
	} {
		actions := []mgr.RecoveryAction{{Type: mgr.NoAction}, {Type: c.onFailure}}
		hazard, err := checkSettings("mesos", mgr.Config{StartType: c.start}, svc.Status{State: cmp.Or(c.state, svc.Running)}, actions)
		if (hazard != "") != c.hazard || (err != nil) != c.refusal {
			t.Errorf("%s: hazard %q, refusal %v", name, hazard, err)
		}
	}
}

func TestAServiceThatDoesNotExistIsNamed(t *testing.T) {
	s, err := NewSCM("no-such-mesos")
	if err == nil {
		_, err = s.CheckStop(t.Context(), nil)
	}
	if err == nil || !strings.Contains(err.Error(), "no-such-mesos") {
		t.Errorf("CheckStop = %v", err)
	}
}

// chainVariable makes the test program start the first program of a list, with
// the rest of the list, and wait.
const chainVariable = "TEST_PROCESS_CHAIN"

func chain(paths []string) *exec.Cmd {
	cmd := exec.Command(paths[0])
	cmd.Env = append(os.Environ(), chainVariable+"="+strings.Join(paths[1:], ";"))
	return cmd
}

func TestMain(m *testing.M) {
	rest, child := os.LookupEnv(chainVariable)
	switch {
	case !child:
		os.Exit(m.Run())
	case rest == "":
		time.Sleep(time.Minute)
	default:
		_ = chain(filepath.SplitList(rest)).Run() // it ends by being terminated
	}
}

func TestTerminateEndsTheAgentAndNothingBelowIt(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program, err := os.ReadFile(os.Args[0])
	check(err)
	dir := t.TempDir()
	var paths []string
	for _, name := range []string{"wrapper.exe", "pwsh.exe", "Mesos-Agent.exe", "executor.exe"} {
		paths = append(paths, filepath.Join(dir, name))
		check(os.WriteFile(filepath.Join(dir, name), program, 0o755))
	}
	top := chain(paths)
	check(top.Start())
	defer func() { _ = top.Wait() }()
	below := func(pid uint32, size int) *wrapper {
		root, err := openProcess(pid, "")
		check(err)
		w := &wrapper{[]*process{root}}
		t.Cleanup(w.close)
		check(backoff.Until(t.Context(), statePoll, func() (bool, error) { return len(w.members) >= size, w.findDescendants(t.Context()) }))
		return w
	}
	w := below(uint32(top.Process.Pid), 3)
	tasks := below(w.agent().pid, 2)
	defer func() { check(tasks.terminate(t.Context())) }()
	if !w.understood() || tasks.understood() {
		t.Error("only a tree with the agent in it should be understood")
	}

	check(w.terminate(t.Context()))
	for i, want := range []bool{true, false} {
		if ended, err := tasks.members[i].ended(); err != nil || ended != want {
			t.Errorf("%s has ended: %v, %v", paths[2+i], ended, err)
		}
	}
}

func TestAWrapperBetweenTwoAgentsGetsNoOrdinaryStop(t *testing.T) {
	running := func(image string) *wrapper { return &wrapper{[]*process{{}, {image: "cmd.exe"}, {image: image}}} }
	var s windowsService
	if s.mayTerminate(running("timeout.exe")) {
		t.Error("a program that may be the agent under another name would be terminated, with its children")
	}
	if !s.mayTerminate(running(agentImage)) || !s.mayTerminate(running("timeout.exe")) {
		t.Error("a wrapper that has run the agent would get a console event")
	}
}
