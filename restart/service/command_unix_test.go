//go:build unix

package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func script(t *testing.T, text string, args ...string) *commands {
	t.Helper()
	c, err := NewCommand(append([]string{"sh", "-c", text, "sh"}, args...), []string{"true"})
	must(t, err)
	return c.(*commands)
}

// fifo makes a named pipe, on which a test and a script wait for each other.
func fifo(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	must(t, syscall.Mkfifo(path, 0o600))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return strings.TrimSpace(string(data))
}

func TestEachVerbRunsItsOwnCommandWithoutAShell(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b;$HOME*")
	c, err := NewCommand([]string{"touch", path}, []string{"rm", path})
	must(t, err)
	must(t, c.Start(t.Context()))
	_, err = os.Stat(path)
	must(t, err)
	must(t, c.Stop(t.Context()))
	if _, err := os.Stat(path); err == nil {
		t.Error("the stop command did not run")
	}
}

func TestDaemonCanStillWriteAfterStartReturns(t *testing.T) {
	resume, reply, temp := fifo(t), fifo(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	must(t, script(t, `(read x <"$1"; (echo out && echo err >&2); echo $? >"$2") &`, resume, reply).Start(t.Context()))
	must(t, os.WriteFile(resume, []byte("\n"), 0))
	if status := read(t, reply); status != "0" {
		t.Errorf("the daemon's writes ended with status %s", status)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left %v in the temp directory", left)
	}
}

func TestDeadlineKillsTheCommandAndNotItsDaemon(t *testing.T) {
	started, resume, reply := fifo(t), fifo(t), fifo(t)
	c := script(t, `(read x <"$2"; echo alive >"$3") & echo $$ >"$1"; wait`, started, resume, reply)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() { done <- c.Start(ctx) }()

	pid, err := strconv.Atoi(read(t, started))
	must(t, err)
	if group, err := syscall.Getpgid(pid); err != nil || group != pid {
		t.Errorf("command %d is in process group %d (%v), so Ctrl-C would reach it", pid, group, err)
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("Start = %v, want the context's error", err)
	}
	must(t, os.WriteFile(resume, []byte("\n"), 0))
	if got := read(t, reply); got != "alive" {
		t.Errorf("the daemon said %q", got)
	}
}

func TestAFailedCommandsArgumentsAndOutputStayOnTheHost(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	c := script(t, `echo "rejected $1" >&2; exit 3`, "--credential=hunter2")
	for range 2 {
		got := message(c.Start(t.Context()))
		_, path, _ := strings.Cut(got, "on the host, see ")
		if !strings.Contains(got, "exit status 3") || strings.Contains(got, "hunter2") || path == "" {
			t.Fatalf("Start = %s", got)
		}
		mentions(t, read(t, path), "rejected --credential=hunter2")
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s is %v (%v)", path, info, err)
		}
	}
	if kept, _ := os.ReadDir(os.TempDir()); len(kept) != 1 {
		t.Errorf("kept %v, want one file", kept)
	}
}

func TestWhatTheAgentPrintsThroughRCDStaysOnTheHost(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	record(t, map[string]string{"service": "echo \"Failed to load value 'hunter2'\"; exit 1"})
	rcd, err := NewRCD("mesos")
	must(t, err)
	if got := message(rcd.Start(t.Context())); !strings.Contains(got, "on the host, see") || strings.Contains(got, "hunter2") {
		t.Errorf("Start = %s", got)
	}
}

func TestStartWorksWithoutATempDirectory(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	must(t, script(t, "echo started").Start(t.Context()))
}

func TestUnusableCommandIsRefusedAtOnce(t *testing.T) {
	for _, argv := range [][]string{nil, {""}, {"service mesos-slave stop"}, {"/no/agent --credential=hunter2"}} {
		if _, err := NewCommand([]string{"true"}, argv); err == nil || !strings.Contains(err.Error(), "stop command") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("NewCommand with stop %q = %v", argv, err)
		}
	}
}
