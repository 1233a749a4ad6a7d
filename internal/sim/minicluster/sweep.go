package minicluster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/attrctl/attrctl/internal/sim/proc"
)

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
	services, _ := fs.Glob(os.DirFS(dir), "agents/*")
	for _, s := range services {
		// A start that is under way has recorded its agent by the time it lets go of the lock.
		_ = service(filepath.Join(dir, s)).locked(launchLock, func() error { return nil })
	}
	pids := freeze(dir)
	for _, pid := range pids {
		_ = proc.SignalGroup(pid, syscall.SIGKILL)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var err error
	for _, pid := range pids {
		err = errors.Join(err, waitGone(ctx, pid))
	}
	return errors.Join(err, unmountDisks(dir))
}

// freeze stops the cluster's processes and returns them. Killing them as they
// are found would orphan, in a session that nobody recorded, a child forked meanwhile.
func freeze(dir string) (frozen []int) {
	for began, searching := time.Now(), true; searching; time.Sleep(time.Millisecond) {
		searching = false
		for _, pid := range proc.Family(slices.Concat(recordedPIDs(dir), frozen)...) {
			if pid == os.Getpid() || slices.Contains(frozen, pid) {
				continue
			}
			under, known := proc.Under(pid, dir)
			if under {
				_ = proc.Signal(pid, proc.Freeze)
				frozen = append(frozen, pid)
			}
			searching = searching || under || !known && time.Since(began) < 2*time.Second
		}
	}
	return frozen
}

func recordedPIDs(dir string) (pids []int) {
	for _, pattern := range []string{pidsDir + "/*", "agents/*/run/containers/*/pid"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			pids = append(pids, readPID(filepath.Join(dir, name)))
		}
	}
	return pids
}
