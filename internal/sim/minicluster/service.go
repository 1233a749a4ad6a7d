package minicluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/attrctl/attrctl/internal/sim/proc"
)

// A service is an agent's directory. All of its state is in files there, so that
// any process can start and stop the agent.
type service string

const (
	flagDir       = "etc/mesos-slave"
	defaultsFile  = "etc/default/mesos-slave"
	agentLog      = "agent.log"
	agentPID      = "agent.pid"
	supervisorPID = "supervisor.pid"
	programFile   = "program.argv"
	selfFile      = "self.argv"
	prestartFile  = "prestart.argv"
	startsFile    = "starts"
	stoppedFile   = "stopped"
	slowStopFile  = "slow-stop"
	restartFile   = "restart-always"
	// jobLock puts starts and stops in a row. launchLock is held only for the
	// moment of a launch, so that closing the cluster need not wait for a slow stop.
	jobLock    = "job.lock"
	launchLock = "launch.lock"
)

const superviseInterval = 25 * time.Millisecond

func (s service) path(name string) string { return filepath.Join(string(s), name) }

func (s service) clusterDir() string { return filepath.Dir(filepath.Dir(string(s))) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s service) locked(name string, f func() error) error {
	lock := flock.New(s.path(name))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return f()
}

func (s service) running(pidFile string) int {
	if pid := readPID(s.path(pidFile)); proc.Alive(pid) {
		return pid
	}
	return 0
}

func (s service) writeArgv(name string, argv []string) error {
	return os.WriteFile(s.path(name), []byte(strings.Join(argv, "\x00")), 0o644)
}

func (s service) argv(name string) []string {
	data, _ := os.ReadFile(s.path(name))
	return strings.Split(string(data), "\x00")
}

func (s service) setDuration(name string, d time.Duration) error {
	if d == 0 {
		return removeIfPresent(s.path(name))
	}
	return os.WriteFile(s.path(name), []byte(d.String()), 0o644)
}

func (s service) duration(name string) (d time.Duration, set bool) {
	data, err := os.ReadFile(s.path(name))
	d, _ = time.ParseDuration(strings.TrimSpace(string(data)))
	return d, err == nil
}

// start returns a channel for the agent's exit status, unless it was running already.
func (s service) start() (exited <-chan int, err error) {
	err = s.locked(jobLock, func() error {
		if err = removeIfPresent(s.path(stoppedFile)); err == nil {
			exited, err = s.launch()
		}
		return err
	})
	return exited, err
}

func (s service) stop() error {
	return s.locked(jobLock, func() error {
		if err := os.WriteFile(s.path(stoppedFile), nil, 0o644); err != nil {
			return err
		}
		if delay, slow := s.duration(slowStopFile); slow && s.running(agentPID) != 0 {
			time.Sleep(delay)
		}
		pid := s.running(agentPID)
		_ = proc.Signal(pid, syscall.SIGTERM) // it may have just exited
		ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
		defer cancel()
		return waitGone(ctx, pid)
	})
}

// launch starts the agent unless it runs. The caller holds the job lock.
func (s service) launch() (exited <-chan int, err error) {
	if s.running(agentPID) != 0 {
		return nil, nil
	}
	if argv := s.argv(prestartFile); argv[0] != "" {
		_, done, err := spawn(command(s.clusterDir(), argv), s.path(agentLog))
		if err != nil {
			return nil, fmt.Errorf("prestart: %w", err)
		}
		<-done
	}
	flags, err := wrapperFlags(s.path(flagDir))
	if err != nil {
		return nil, err
	}
	argv := slices.Concat(s.argv(programFile), flags)
	if exists(s.path(defaultsFile)) {
		argv = slices.Concat([]string{"/bin/sh", "-c", `set -a; . "$0"; exec "$@"`, s.path(defaultsFile)}, argv)
	}
	err = s.locked(launchLock, func() error {
		if exists(filepath.Join(s.clusterDir(), closedFile)) {
			return errClosed
		}
		// The count comes first, so that it is right by the time the agent can be seen.
		starts, _ := os.ReadFile(s.path(startsFile))
		if err = atomicWrite(s.path(startsFile), fmt.Appendln(starts, time.Now().Format(time.RFC3339Nano))); err == nil {
			exited, err = s.spawn(argv, agentPID)
		}
		return errors.Join(err, s.ensureSupervisor())
	})
	return exited, err
}

func (s service) spawn(argv []string, pidFile string) (exited <-chan int, err error) {
	pid, exited, err := spawn(command(s.clusterDir(), argv), s.path(agentLog))
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(string(s)), err)
	}
	return exited, writePID(s.path(pidFile), pid)
}

// ensureSupervisor starts one if it is wanted. The caller holds the launch lock.
func (s service) ensureSupervisor() error {
	if !exists(s.path(restartFile)) || s.running(supervisorPID) != 0 {
		return nil
	}
	_, err := s.spawn(append(s.argv(selfFile), "supervise", string(s)), supervisorPID)
	return err
}

func (s service) supervise() error {
	due := func() bool {
		return exists(s.path(restartFile)) && !exists(s.path(stoppedFile)) && s.running(agentPID) == 0
	}
	for ; exists(string(s)); time.Sleep(superviseInterval) {
		if !due() {
			continue
		}
		delay, _ := s.duration(restartFile)
		time.Sleep(delay)
		err := s.locked(jobLock, func() error {
			if !due() {
				return nil
			}
			_, err := s.launch()
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
