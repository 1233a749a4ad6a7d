package proc

import (
	"bytes"
	"os"
	"strconv"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// Alive reports whether pid runs. A zombie does not: in a container there may
// be nobody to reap it.
func Alive(pid int) bool {
	stat, ok := ps.ReadStat(pid)
	return ok && !stat.Zombie
}

// Frozen reports whether a signal has stopped pid.
func Frozen(pid int) bool {
	stat, _ := ps.ReadStat(pid)
	return stat.Stopped
}

// Under reports whether the environment of pid names dir. That tells a
// cluster's own process from a stranger that was given its number later. One
// that is in the middle of an exec, or of dying, has no environment to be known by.
func Under(pid int, dir string) (under, known bool) {
	environ, _ := os.ReadFile(ps.Path(pid, "environ"))
	return bytes.Contains(environ, []byte("="+dir+"/")), len(environ) > 0
}

func table([]int) []process {
	entries, _ := os.ReadDir("/proc")
	var rows []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if stat, ok := ps.ReadStat(pid); ok && !stat.Zombie {
				rows = append(rows, process{pid, stat.Parent, stat.Session})
			}
		}
	}
	return rows
}
