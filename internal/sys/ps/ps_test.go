package ps

import (
	"errors"
	"os"
	"slices"
	"testing"
)

func TestThisProcessIsListedWithItsParentAndArguments(t *testing.T) {
	all, err := List(t.Context())
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	if !slices.ContainsFunc(all, func(p Process) bool { return p.PID == os.Getpid() && p.Parent == os.Getppid() }) {
		t.Errorf("it is not among %d processes: %v", len(all), err)
	}
	args, err := Args(os.Getpid())
	if err != nil && len(all) > 0 && all[0].Image != "" {
		t.Skip(err) // Wine lacks the call
	}
	if !slices.Equal(args, os.Args) {
		t.Errorf("its arguments are %q: %v", args, err)
	}
}

func TestTheAgentIsKnownByItsProgram(t *testing.T) {
	for program, want := range map[string]bool{
		"/usr/sbin/mesos-slave": true, "lt-mesos-agent": true, `C:\m\Mesos-Agent.EXE`: true,
		"mesos-master": false, "/etc/mesos-agent/run": false, "": false,
	} {
		if IsAgent(program) != want {
			t.Errorf("%q: want %v", program, want)
		}
	}
}
