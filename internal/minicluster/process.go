package minicluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/attrctl/attrctl/internal/mesossim/proc"
)

const (
	// pidsDir has a file for each process that the cluster started or ran as a task.
	pidsDir = "pids"
	// closedFile keeps agents from being started once the cluster is closed.
	closedFile = "closed"
)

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
	if err = writePID(filepath.Join(cmd.Dir, pidsDir, strconv.Itoa(pid)), pid); err != nil {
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

// startWatchdog starts a process that sweeps the cluster if this one dies without closing it.
func (c *Cluster) startWatchdog() (err error) {
	cmd := command(c.options.Dir, c.self("watchdog", c.options.Dir))
	if c.watchdog, err = cmd.StdinPipe(); err != nil {
		return err
	}
	_, _, err = spawn(cmd, c.path("watchdog.log"))
	return err
}

// sweep kills the recorded processes of the cluster in dir, the executors that
// its agents recorded, and the sessions and descendants of them all.
func sweep(dir string) error {
	if err := os.WriteFile(filepath.Join(dir, closedFile), nil, 0o644); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files := os.DirFS(dir)
	services, _ := fs.Glob(files, "agents/*")
	for _, s := range services {
		// A start that is under way has recorded its agent by the time it lets go of the lock.
		_ = service(filepath.Join(dir, s)).locked(launchLock, func() error { return nil })
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var roots, killed []int
	return poll(ctx, func() error {
		for _, pattern := range []string{pidsDir + "/*", "agents/*/run/containers/*/pid"} {
			names, _ := fs.Glob(files, pattern)
			for _, name := range names {
				roots = append(roots, readPID(filepath.Join(dir, name)))
			}
		}
		var left []int
		for _, pid := range proc.Family(roots...) {
			// A process that is dying has no environment left to know it by.
			if pid != os.Getpid() && (slices.Contains(killed, pid) || proc.Under(pid, dir)) {
				left = append(left, pid)
				_ = proc.SignalGroup(pid, syscall.SIGKILL)
			}
		}
		if roots, killed = append(roots, left...), append(killed, left...); left != nil {
			return fmt.Errorf("processes %v of the cluster in %s still run", left, dir)
		}
		return nil
	})
}

// logTail is for errors about a process that has exited.
func logTail(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data[max(0, len(data)-4000):]))
}

// shellWords quotes argv for /bin/sh.
func shellWords(argv ...string) string {
	var words []string
	for _, word := range argv {
		words = append(words, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ")
}
