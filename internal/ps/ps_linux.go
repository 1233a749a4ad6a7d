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
	parentField  = 4
	startedField = 22
	tick         = 10 * time.Millisecond
)

// Path returns the path of a file in the process's folder of /proc.
func Path(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// List returns every process.
func List(context.Context) (all []Process, err error) {
	entries, err := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			if parent, ok := stat(pid, parentField); ok {
				all = append(all, Process{PID: pid, Parent: int(parent)})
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
	ticks, ok := stat(pid, startedField)
	if !ok || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}, false
	}
	return time.Now().Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano())), true
}

func stat(pid, field int) (int64, bool) {
	data, _ := os.ReadFile(Path(pid, "stat")) // it may have ended
	// The second field is the program's name, in brackets, and may hold anything.
	text := string(data)
	rest := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(rest) <= field-3 {
		return 0, false
	}
	n, err := strconv.ParseInt(rest[field-3], 10, 64)
	return n, err == nil
}
