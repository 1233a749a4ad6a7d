package agentcfg_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/attrctl/attrctl/agentcfg"
)

// runningHost is a host with a process that looks like its agent, and which
// started after every file was written.
func runningHost(t *testing.T, files tree, env []string, args ...string) (h host, pid int) {
	h = newHost(t, envFiles(agentcfg.EnvFiles{Dialect: "shell", Path: "env", WorkDir: "agent"}), files)
	for name := range files {
		must(t, os.Chtimes(h.path(name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	cmd := exec.Command("/bin/sh", append([]string{"-c", "echo; read line", "sh"}, args...)...)
	cmd.Args[0], cmd.Env = "mesos-agent", append([]string{"MESOS_WORK_DIR=" + h.path("agent")}, env...)
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait() // read fails at the end of its input
	})
	_, err = stdout.Read(make([]byte, 1))
	must(t, err)
	return h, cmd.Process.Pid
}

func TestLiteralFlagOfTheRunningAgentIsNamed(t *testing.T) {
	files := tree{"env": "MESOS_ATTRIBUTES=rack:a\n"}
	h, pid := runningHost(t, files, nil, "--ATTRIBUTES=rack:a")
	_, err := h.Edit(patch("rack=b"))
	wantError(t, err, "literal --attributes", fmt.Sprint("process ", pid))

	h, pid = runningHost(t, files, nil, "--resources=cpus:1", "--ip=127.0.0.1")
	_, err = h.Edit(set("resources=cpus:2"))
	wantError(t, err, "literal --resources", fmt.Sprint("process ", pid))
	same(t, time.Time{}, h.RemovedBy("ip"))
	same(t, tree{"env": "MESOS_ATTRIBUTES=rack:b\n"}, h.apply(patch("rack=b")))

	h, _ = runningHost(t, files, nil, "--work_dir="+t.TempDir(), "--attributes=another:agent")
	same(t, tree{"env": "MESOS_ATTRIBUTES=rack:b\n"}, h.apply(patch("rack=b")))
}

func TestAttributesFromAnUnlistedFileAreNotHidden(t *testing.T) {
	public := []string{"MESOS_attributes=public_ip:true"}
	for _, files := range []tree{nil, {"env": ""}} {
		h, _ := runningHost(t, files, public)
		same(t, "public_ip:true", h.values()["attributes"])
		same(t, tree{"env": "export MESOS_attributes='public_ip:true;rack:a'\n"}, h.apply(patch("rack=a")))
	}
}

func TestAttributesThatLeftTheFileAreSeenToBeGone(t *testing.T) {
	files, env := tree{"env": "MESOS_ATTRIBUTES=rack:a\n"}, []string{"MESOS_ATTRIBUTES=rack:a"}
	h, _ := runningHost(t, files, env)
	must(t, os.WriteFile(h.path("env"), nil, 0o644))
	must(t, os.Chtimes(h.path("env"), time.Time{}, time.Now().Add(time.Minute)))
	same(t, nil, h.values())

	h, _ = runningHost(t, files, env)
	same(t, "rack:a", h.values()["attributes"])
	must(t, os.Remove(h.path("env")))
	same(t, nil, h.values())
}
