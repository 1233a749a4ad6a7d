package ps

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Fields of /proc/PID/stat, numbered as in proc(5), and the unit of its times.
const (
	stateField   = 3
	parentField  = 4
	sessionField = 6
	flagsField   = 9
	threadsField = 20
	startedField = 22
	tick         = 10 * time.Millisecond
)

// exitingFlag is the kernel's PF_EXITING.
const exitingFlag = 0x4

// A Stat is what the kernel says of a process to anyone.
type Stat struct {
	Parent, Session int
	// Start counts from the boot.
	Start time.Duration
	// Stopped is true for one that a signal or a debugger has stopped.
	Stopped bool
	// Ended is true for one that is exiting, or has exited and is not yet reaped.
	Ended bool
	// Zombie is true once its last thread has gone, and its sockets with it.
	Zombie bool
}

// Path returns the path of a file in the process's directory of /proc.
func Path(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// List returns every process.
func List(context.Context) (all []Process, err error) {
	entries, err := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			if stat, ok := ReadStat(pid); ok {
				all = append(all, Process{PID: pid, Parent: stat.Parent})
			}
		}
	}
	return all, err
}

// Args returns a process's command line.
func Args(pid int) ([]string, error) { return splitNUL(os.ReadFile(Path(pid, "cmdline"))) }

// Env returns the environment that a process was started with.
func Env(pid int) ([]string, error) { return splitNUL(os.ReadFile(Path(pid, "environ"))) }

// Started returns when a process began.
func Started(pid int) (time.Time, bool) {
	var uptime unix.Timespec
	stat, ok := ReadStat(pid)
	if !ok || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}, false
	}
	return time.Now().Add(stat.Start - time.Duration(uptime.Nano())), true
}

// ReadStat reports false if there is no such process.
func ReadStat(pid int) (Stat, bool) {
	data, _ := os.ReadFile(Path(pid, "stat")) // it may have ended
	// The second field is the program's name, in brackets, and may hold anything.
	text := string(data)
	rest := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(rest) <= startedField-stateField {
		return Stat{}, false
	}
	number := func(field int) int64 {
		n, _ := strconv.ParseInt(rest[field-stateField], 10, 64)
		return n
	}
	return Stat{
		Parent:  int(number(parentField)),
		Session: int(number(sessionField)),
		Zombie:  rest[0] == "X" || rest[0] == "Z" && number(threadsField) == 1,
		Start:   time.Duration(number(startedField)) * tick,
		Stopped: strings.EqualFold(rest[0], "T"),
		// The flags are the first thread's, which others may outlive.
		Ended: number(flagsField)&exitingFlag != 0 && number(threadsField) <= 1,
	}, true
}

// Status returns one field of /proc/PID/status, or "" if there is none.
func Status(pid int, field string) string {
	data, _ := os.ReadFile(Path(pid, "status")) // it may have ended
	_, rest, _ := strings.Cut(string(data), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
