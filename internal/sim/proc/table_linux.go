package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Alive reports whether pid runs. A zombie does not: in a container there may
// be nobody to reap it.
func Alive(pid int) bool {
	_, alive := stat(pid)
	return alive
}

// Under reports whether the environment of pid names dir. That tells a
// cluster's own process from a stranger that was given its number later. One
// that is in the middle of an exec, or of dying, has no environment to be known by.
func Under(pid int, dir string) (under, known bool) {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return bytes.Contains(environ, []byte("="+dir+"/")), len(environ) > 0
}

func table([]int) []process {
	entries, _ := os.ReadDir("/proc")
	var rows []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := stat(pid); alive {
				rows = append(rows, p)
			}
		}
	}
	return rows
}

func stat(pid int) (p process, alive bool) {
	const state, parent, session, threads = 0, 1, 3, 17 // counted from after the command's name
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) <= threads {
		return p, false
	}
	p.pid = pid
	p.parent, _ = strconv.Atoi(fields[parent])
	p.session, _ = strconv.Atoi(fields[session])
	// A process keeps its sockets until its last thread has gone.
	ended := fields[state] == "X" || fields[state] == "Z" && fields[threads] == "1"
	return p, !ended
}
