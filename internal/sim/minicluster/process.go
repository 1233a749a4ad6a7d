package minicluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/internal/sim/proc"
)

const (
	// pidsDir has a file for each process that the cluster started or ran as a task.
	pidsDir = "pids"
	// closedFile keeps anything from being started once the cluster is closed.
	closedFile = "closed"
)

var errClosed = errors.New("the cluster is closed")

func absoluteProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// command prepares a process of the cluster in dir, which inherits no Mesos settings from the caller.
func command(dir string, argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "MESOS_") || strings.HasPrefix(variable, "LIBPROCESS_")
	})
	cmd.Env = append(cmd.Env, "LIBPROCESS_IP="+loopback, "MINICLUSTER_PIDS="+filepath.Join(dir, pidsDir))
	return cmd
}

// spawn starts a command detached and records it. The channel gives its exit status.
func spawn(cmd *exec.Cmd, logFile string) (pid int, exited <-chan int, err error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return 0, nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := proc.Detach(cmd); err != nil {
		return 0, nil, err
	}
	pid = cmd.Process.Pid
	// A sweep marks the cluster closed before it reads the records, so one of us sees the other.
	if err = writePID(filepath.Join(cmd.Dir, pidsDir, strconv.Itoa(pid)), pid); exists(filepath.Join(cmd.Dir, closedFile)) {
		err = errClosed
	}
	if err != nil {
		_ = cmd.Process.Kill()
	}
	status := make(chan int, 1)
	go func() {
		_ = cmd.Wait()
		status <- cmd.ProcessState.ExitCode()
	}()
	return pid, status, err
}

// atomicWrite does not sync: these files mean nothing after a power cut.
func atomicWrite(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func writePID(path string, pid int) error { return atomicWrite(path, []byte(strconv.Itoa(pid))) }

// readPID returns 0 if the file names no process.
func readPID(path string) int {
	data, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return pid
}

func waitGone(ctx context.Context, pid int) error {
	return poll(ctx, func() error {
		if proc.Alive(pid) {
			return fmt.Errorf("process %d still runs", pid)
		}
		return nil
	})
}

// logTail is for errors about a process that has exited.
func logTail(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data[max(0, len(data)-4000):]))
}

// pastOpening fails while real Mesos is opening its port, when two connections in
// quick succession deadlock it. It logs its build before that, and its start after.
func pastOpening(logFile string) error {
	data, _ := os.ReadFile(logFile)
	if log := string(data); strings.LastIndex(log, "] Build: ") > strings.LastIndex(log, " started on ") {
		return fmt.Errorf("still starting; the log ends:\n%s", logTail(logFile))
	}
	return nil
}

// shellWords quotes argv for /bin/sh.
func shellWords(argv ...string) string {
	var words []string
	for _, word := range argv {
		words = append(words, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ")
}
