package hold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// ErrUnsupported is nil on a system that can hold exits.
var ErrUnsupported error

// startLimit bounds the wait for a holder's answer.
const startLimit = 10 * time.Second

// ErrForbidden means that the system does not let us trace a process.
var ErrForbidden = errors.New("nodeagent may not trace it (that takes root, and a kernel.yama.ptrace_scope below 3)")

// Permitted reports whether we may hold the processes of our own user.
func Permitted() bool {
	data, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	scope, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return scope == 0 || scope < 3 && os.Geteuid() == 0
}

// Check reports why a process could not be held. It does not touch the process.
func Check(pid int) error {
	if tracer := tracerOf(pid); tracer != 0 && !isHolder(tracer) {
		return fmt.Errorf("process %d traces it already", tracer)
	}
	// Opening this file takes the same permission as tracing does.
	memory, err := os.Open(ps.Path(pid, "mem"))
	if errors.Is(err, fs.ErrPermission) {
		return ErrForbidden
	} else if err != nil {
		return err
	}
	return memory.Close()
}

func tracerOf(pid int) int {
	tracer, _ := strconv.Atoi(ps.Status(pid, "TracerPid"))
	return tracer
}

func isHolder(pid int) bool {
	args, _ := ps.Args(pid)
	return len(args) > 0 && args[0] == holderName
}

// Hold renews the lease, and holds those of the processes that are not held yet.
// It returns why it could not, for each one that it could not.
func (l Lease) Hold(pids []int, limit time.Duration) (map[int]error, error) {
	lease, err := os.OpenFile(string(l), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer lease.Close()
	if err := os.Chtimes(string(l), time.Time{}, time.Now()); err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lease.Fd()), unix.LOCK_SH); err != nil {
		return nil, err
	}
	var fresh []string
	for _, pid := range pids {
		if !isHolder(tracerOf(pid)) {
			fresh = append(fresh, strconv.Itoa(pid))
		}
	}
	if len(fresh) == 0 {
		return nil, nil
	}
	return startHolder(lease, limit, fresh)
}

func startHolder(lease *os.File, limit time.Duration, pids []string) (map[int]error, error) {
	answers, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer answers.Close()
	holder := &exec.Cmd{
		// This path is still our program after an upgrade has replaced the file.
		Path: "/proc/self/exe",
		Args: append([]string{holderName, lease.Name(), limit.String()}, pids...),
		Env:  []string{"GOMAXPROCS=2"},
		// Its copy of the lease keeps the lock for as long as it lives.
		Stdin:       lease,
		Stdout:      out,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = holder.Start()
	out.Close()
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", holderName, err)
	}
	go func() { _ = holder.Wait() }()

	refused, err := readAnswers(answers, len(pids))
	if err != nil {
		_ = holder.Process.Kill() // it may have died already
		return nil, fmt.Errorf("%s did not answer: %w", holderName, err)
	}
	return refused, nil
}

func readAnswers(answers *os.File, count int) (map[int]error, error) {
	if err := answers.SetReadDeadline(time.Now().Add(startLimit)); err != nil {
		return nil, err
	}
	refused := map[int]error{}
	for range count {
		var pid int
		var errno syscall.Errno
		if _, err := fmt.Fscanln(answers, &pid, &errno); err != nil {
			return nil, err
		}
		if errno != 0 {
			refused[pid] = fmt.Errorf("trace process %d: %w", pid, errno)
		}
	}
	return refused, nil
}
