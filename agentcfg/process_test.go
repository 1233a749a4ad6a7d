package agentcfg_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/internal/sys/ps"
)

// The test program plays the agent, so that this runs on every system.
func TestALiteralFlagThatEqualsTheFileIsRefused(t *testing.T) {
	if ps.IsAgent(os.Args[0]) {
		fmt.Println()
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	if _, err := ps.Args(os.Getpid()); err != nil {
		t.Skip(err)
	}
	h := plant(t, t.TempDir(), envFiles(agentcfg.EnvFiles{Dialect: "powershell", Path: "env", WorkDir: "agent"}), tree{"env": "$env:MESOS_ATTRIBUTES='rack:a'\r\n"})
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, "-test.run=^"+t.Name()+"$", "--", "--work_dir="+h.path("agent"), "--attributes=rack:a")
	cmd.Args[0] = "mesos-agent.exe"
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	defer func() {
		stdin.Close()
		must(t, cmd.Wait())
	}()
	_, err = stdout.Read(make([]byte, 1))
	must(t, err)

	_, err = h.Edit(patch("rack=b"))
	wantError(t, err, "literal --attributes", fmt.Sprint("process ", cmd.Process.Pid))
}
