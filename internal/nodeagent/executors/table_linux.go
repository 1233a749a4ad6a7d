package executors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/hold"
	"github.com/attrctl/attrctl/internal/sys/ps"
)

var errNoProcess = errors.New("nodeagent does not see its executor's process")

// A table is the host's processes. It reads each part when that is first needed.
type table struct {
	children map[int][]int
	// nested lists processes by the numbers that they have in PID namespaces below ours.
	nested map[int][]int
}

// examine starts from the first process of the task's container. The agent gives
// that its number, which in our PID namespace may be a stranger's.
func (t *table) examine(first int, task change.TaskRef) finding {
	executor := t.executorUnder(first)
	env, err := ps.Env(executor)
	if !isExecutorOf(env, task) {
		return t.examineUnseen(first, task, err)
	}
	f := finding{container: containerOf(executor)}
	if f.container == containerOf(os.Getpid()) {
		f.container = ""
	}
	if stat, _ := ps.ReadStat(executor); stat.Stopped {
		f.hazard = fmt.Sprintf("its executor, process %d, is stopped and would not reconnect", executor)
	}
	if !task.NeedsHold {
		return f
	}
	// Its later children are health checks, which would time out if they were held.
	process := t.oldestChild(executor)
	switch err := hold.Check(process); {
	case ended(process):
		f.ending = true
	case err != nil:
		f.unheld = err
	default:
		f.process = process
	}
	return f
}

func (t *table) examineUnseen(first int, task change.TaskRef, cause error) finding {
	for _, candidate := range t.nestedAs(first) {
		if env, _ := ps.Env(t.executorUnder(candidate)); isExecutorOf(env, task) {
			return finding{hazard: "the agent runs in a container with PIDs of its own, whose stop ends every process in it (" + containerAdvice + ")"}
		}
	}
	switch {
	case !task.NeedsHold:
		return finding{}
	case errors.Is(cause, fs.ErrPermission):
		return finding{unheld: hold.ErrForbidden}
	}
	return finding{unheld: errNoProcess}
}

func isExecutorOf(env []string, task change.TaskRef) bool {
	return slices.Contains(env, "MESOS_EXECUTOR_ID="+task.Executor) && slices.Contains(env, "MESOS_FRAMEWORK_ID="+task.FrameworkID)
}

// executorUnder passes over the helper that the Mesos containerizer leaves above an executor.
func (t *table) executorUnder(first int) int {
	if args, _ := ps.Args(first); len(args) > 1 && strings.HasSuffix(filepath.Base(args[0]), "mesos-containerizer") && args[1] == "launch" {
		return t.oldestChild(first)
	}
	return first
}

// oldestChild returns 0 for a process that has no child.
func (t *table) oldestChild(parent int) int {
	t.read()
	if len(t.children[parent]) == 0 {
		return 0
	}
	started := func(pid int) time.Duration {
		if stat, exists := ps.ReadStat(pid); exists {
			return stat.Start
		}
		return math.MaxInt64 // a health check may have come and gone since the table was read
	}
	return slices.MinFunc(t.children[parent], func(a, b int) int {
		return cmp.Or(cmp.Compare(started(a), started(b)), cmp.Compare(a, b))
	})
}

// descendants lists parents before their children. Every process descends from 0.
func (t *table) descendants(root int) []int {
	t.read()
	all := slices.Clone(t.children[root])
	for i := 0; i < len(all); i++ {
		// The table is not read in one instant, so a reused number could make a loop.
		if all[i] != root {
			all = append(all, t.children[all[i]]...)
		}
	}
	return all
}

func (t *table) read() {
	if t.children != nil {
		return
	}
	t.children = map[int][]int{}
	all, _ := ps.List(context.Background()) // without /proc no executor is seen either
	for _, p := range all {
		t.children[p.Parent] = append(t.children[p.Parent], p.PID)
	}
}

// nestedAs returns the processes that have this number in a PID namespace below ours.
func (t *table) nestedAs(number int) []int {
	if t.nested != nil {
		return t.nested[number]
	}
	t.read()
	t.nested = map[int][]int{}
	for _, siblings := range t.children {
		for _, pid := range siblings {
			for level, text := range strings.Fields(ps.Status(pid, "NSpid")) {
				if inner, err := strconv.Atoi(text); err == nil && level > 0 {
					t.nested[inner] = append(t.nested[inner], pid)
				}
			}
		}
	}
	return t.nested[number]
}

func ended(pid int) bool {
	stat, exists := ps.ReadStat(pid)
	return !exists || stat.Ended
}

func containerOf(pid int) string {
	cgroups, _ := os.ReadFile(ps.Path(pid, "cgroup")) // it may have ended
	return containerIn(string(cgroups))
}

// A container's runtime ends it by its cgroup in the devices hierarchy or, if there
// is none, in the unified one. Docker, Podman and containerd name that by a long ID.
var (
	devicesCgroup = regexp.MustCompile(`(?m)^\d+:(?:\w+,)*devices[,:].*`)
	unifiedCgroup = regexp.MustCompile(`(?m)^0::.*`)
	containerID   = regexp.MustCompile(`\b[0-9a-f]{64}\b`)
)

// containerIn reads /proc/PID/cgroup, and returns the short ID of a container or "".
func containerIn(cgroups string) string {
	line := cmp.Or(devicesCgroup.FindString(cgroups), unifiedCgroup.FindString(cgroups))
	return fmt.Sprintf("%.12s", containerID.FindString(line))
}
