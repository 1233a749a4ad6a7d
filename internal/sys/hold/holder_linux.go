package hold

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// holderName is a holder's argv[0]. It is not our program's name, so that killing
// that by name spares the holder.
const holderName = "hold-exits"

// Any program that can start a holder can thus be one. Only the thread that has
// seized a process may steer it, and init stays on one thread.
func init() {
	if len(os.Args) > 3 && os.Args[0] == holderName {
		runHolder(os.Args[1], os.Args[2], os.Args[3:])
		syscall.Exit(0)
	}
}

func runHolder(lease, limitText string, pids []string) {
	limit, err := time.ParseDuration(limitText)
	if err != nil {
		return
	}
	// A holder that was suspended would keep signals from its processes.
	signal.Ignore(unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGPIPE)
	// These reach the whole of nodeagent's unit from `systemctl kill`. A hold ends with its lease.
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	// A signal waits until we pass it on, so we run first if we may.
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, -10)
	_ = os.WriteFile("/proc/self/comm", []byte(holderName), 0) // for ps(1)

	var answers []byte
	for _, text := range pids {
		pid, _ := strconv.Atoi(text) // the kernel refuses 0
		answers = fmt.Appendf(answers, "%d %d\n", pid, ptrace(unix.PTRACE_SEIZE, pid, 0))
	}
	go func() {
		_, _ = os.Stdout.Write(answers) // whoever asked may have been killed
		awaitEnd(lease, limit)
		syscall.Exit(0)
	}()
	passSignalsOn()
	select {} // only exits are left, and they are held until the lease ends
}

// awaitEnd returns once the lease is gone, or has not been renewed for limit.
func awaitEnd(lease string, limit time.Duration) {
	var renewed time.Time
	ours, err := os.Stdin.Stat()
	// The lease's time is only compared with itself, since the wall clock may jump.
	for end := time.Now().Add(limit); err == nil && time.Now().Before(end); time.Sleep(leasePoll) {
		now, err := os.Stat(lease)
		if err != nil || !os.SameFile(ours, now) {
			return
		}
		if !now.ModTime().Equal(renewed) {
			renewed, end = now.ModTime(), time.Now().Add(limit)
		}
	}
}

// childInfo is the kernel's siginfo_t, as waitid fills it in.
type childInfo struct {
	_      [3]int32
	_      [0]uintptr // aligns what follows
	pid    int32
	_      uint32
	status int32
	_      [128]byte
}

// passSignalsOn lets each traced process go on with the signal that stopped it.
// It returns once none is left alive.
func passSignalsOn() {
	for {
		// Without WEXITED no exit is collected. With WNOWAIT the signal stays with the
		// process, and is delivered even if we die before passing it on.
		var info childInfo
		err := unix.Waitid(unix.P_ALL, 0, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WSTOPPED|unix.WNOWAIT|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ECHILD):
			return
		case err != nil:
			syscall.Exit(1) // no hold is better than one that keeps signals back
		}
		// These calls fail only for a process that has just been killed.
		pid, sig, event := int(info.pid), unix.Signal(info.status&0xff), info.status>>8
		switch {
		case event != unix.PTRACE_EVENT_STOP:
			_ = ptrace(unix.PTRACE_CONT, pid, sig)
		case sig == unix.SIGTRAP: // someone has continued it
			_ = ptrace(unix.PTRACE_CONT, pid, 0)
		default: // someone has stopped it, and it stays so until they continue it
			_ = ptrace(unix.PTRACE_LISTEN, pid, 0)
		}
	}
}

func ptrace(request uintptr, pid int, sig unix.Signal) syscall.Errno {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(pid), 0, uintptr(sig), 0, 0)
	return errno
}
