package agentcfg

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of the times in /proc/PID/stat.
const tick = 10 * time.Millisecond

// findAgent returns the agent that runs in a work folder. If a wrapper has the
// same flags, the agent is the younger.
func findAgent(workDir string) (found process) {
	entries, _ := os.ReadDir("/proc") // without it there is none to be seen
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if p, ok := inspectAgent(pid, workDir); ok && p.started.After(found.started) {
			found = p
		}
	}
	return found
}

// inspectAgent returns a process if it is the agent of a work folder.
func inspectAgent(pid int, workDir string) (p process, ok bool) {
	proc := fmt.Sprint("/proc/", pid)
	read := func(name string) string {
		data, _ := os.ReadFile(filepath.Join(proc, name)) // it may have ended
		return string(data)
	}
	ours, err := os.Stat(workDir)
	if err != nil {
		return p, false
	}
	// A task can give itself any command line, but not this owner.
	if info, err := os.Stat(proc); err != nil || owner(info) != 0 && owner(info) != owner(ours) {
		return p, false
	}
	args := strings.Split(read("cmdline"), "\x00")
	p.pid, p.commandLine = pid, parseCommandLine(fmt.Sprint("process ", pid), args[1:])
	// An agent in a container has other folders of the same names.
	isOurs := func(dir string) bool {
		theirs, err := os.Stat(filepath.Join(proc, "root", dir))
		return err == nil && os.SameFile(ours, theirs)
	}
	dir, given := p.flags["work_dir"]
	if given && !isOurs(dir) || !given && !isAgentProgram(args[0]) || filepath.Base(args[0]) == "mesos-master" {
		return process{}, false
	}
	for entry := range strings.SplitSeq(read("environ"), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		switch spelling, ok := spellingOf(name); {
		case ok && spelling == "work_dir" && !given:
			dir = value
		case ok && spelling == attributesFlag && name > p.attributes.name: // the case that Mesos keeps
			p.attributes = variable{Flag: Flag{Value: value, Source: "the environment of " + p.place}, name: name}
		}
	}
	if !isOurs(dir) {
		return process{}, false
	}
	if p.started, ok = startTime(read("stat")); !ok {
		return process{}, false
	}
	return p, true
}

func owner(info os.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// startTime reads the 22nd field of /proc/PID/stat. The second may hold anything.
func startTime(stat string) (time.Time, bool) {
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	var uptime unix.Timespec
	if len(fields) < 20 || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}, false
	}
	ticks, err := strconv.ParseInt(fields[19], 10, 64)
	return time.Now().Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano())), err == nil
}
