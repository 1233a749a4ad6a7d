package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// startDemo returns once the demo is up. It is interrupted when the test ends, so that a failed test leaves nothing.
func startDemo(t *testing.T, dir string, more ...string) *process {
	t.Helper()
	args := []string{"demo", "--listen", "127.0.0.1:0", "--dir", dir, "--mesos-bin", mesosBin}
	p := start(t, nil, "attrctl", append(args, more...)...)
	t.Cleanup(func() {
		_ = p.cmd.Process.Signal(os.Interrupt) // it may have exited
		p.wait()
	})
	p.says("Ctrl-C stops it")
	return p
}

func TestTheDemosCommandsWorkAsPrintedAndCtrlCLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startDemo(t, dir)
	if mesosBin == "" {
		contains(t, p.text(), "SIMULATED")
	}
	contains(t, p.text(), "The service now runs on node3", "requests succeeded")

	_, rest, _ := strings.Cut(p.stdout.String(), "second terminal:\n\n")
	script, _, _ := strings.Cut(rest, "\n\n")
	if _, err := exec.LookPath("curl"); err != nil {
		script = regexp.MustCompile(`(?m)^ *curl .*$`).ReplaceAllString(script, "")
	}
	shell := exec.CommandContext(t.Context(), "sh", "-exc", script)
	shell.Dir = t.TempDir()
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	contains(t, string(out), "rack: b -> c", "applied")

	pid, err := strconv.Atoi(regexp.MustCompile(`still process (\d+)`).FindStringSubmatch(p.stdout.String())[1])
	check(t, err)
	check(t, p.cmd.Process.Signal(os.Interrupt))
	p.succeeds()
	eventually(t, "the task has gone", func() bool {
		task, err := os.FindProcess(pid)
		stat, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "stat"))
		return err != nil || task.Signal(syscall.Signal(0)) != nil || strings.Contains(string(stat), ") Z ")
	})
	// Where there is a /proc, it shows all that still works in the demo's directory.
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), dir) {
			t.Errorf("still running: %q", line)
		}
	}
}
