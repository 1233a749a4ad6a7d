package executors

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/ps"
)

// decommissionSignals are those that a JVM catches only once Spark has asked it to. It
// catches TERM, INT, HUP and USR2 from its start, for purposes of its own.
var decommissionSignals = map[string]syscall.Signal{"PWR": syscall.SIGPWR, "USR1": syscall.SIGUSR1}

const sparkExecutorClass = "org.apache.spark.executor.CoarseGrainedExecutorBackend"

// Decommission asks the Spark executor that is a task to finish its work and exit. signal is
// named as Spark names it, without SIG. After an error, nothing has been signalled.
func (l Local) Decommission(agentID string, task change.TaskRef, signal string) error {
	number, allowed := decommissionSignals[signal]
	if !allowed {
		return fmt.Errorf("nodeagent sends only PWR and USR1, and spark.executor.decommission.signal is %q", signal)
	}
	table := &table{}
	root, err := l.executorProcess(table, agentID, task)
	if err != nil {
		return err
	}
	family := table.descendants(root)
	i := slices.IndexFunc(family, func(pid int) bool { return isSparkExecutor(pid, task) })
	if i < 0 {
		return errors.New("none of its processes is a Spark executor's JVM")
	}
	// From Linux 5.3 this is a handle on the process itself, which the reuse of its number
	// cannot turn into another. So all that matters is checked again once it is open.
	jvm, err := os.FindProcess(family[i])
	if err != nil {
		return err
	}
	defer func() { _ = jvm.Release() }()
	switch {
	case !descendsFrom(jvm.Pid, root) || !isSparkExecutor(jvm.Pid, task):
		return errors.New("its JVM has just exited")
	case !catches(jvm.Pid, number):
		return fmt.Errorf("its JVM does not handle SIG%s, which would kill it; it may still be starting", signal)
	}
	if err := jvm.Signal(number); err != nil {
		return fmt.Errorf("signal its JVM, process %d: %w", jvm.Pid, err)
	}
	return nil
}

// executorProcess finds the first process of a task's container. The agent records none for a framework that does not
// checkpoint. Anyone can copy an executor's environment, so the process must also work in the task's own sandbox.
func (l Local) executorProcess(t *table, agentID string, task change.TaskRef) (int, error) {
	runs := filepath.Join(l.workDir, "slaves", agentID, "frameworks", task.FrameworkID, "executors", task.Executor, "runs")
	sandbox, err := os.Stat(filepath.Join(runs, "latest"))
	if err != nil {
		return 0, fmt.Errorf("find its sandbox: %w", err)
	}
	for _, pid := range t.descendants(0) {
		if directory, err := os.Stat(ps.Path(pid, "cwd")); err != nil || !os.SameFile(directory, sandbox) {
			continue
		}
		if env, _ := ps.Env(pid); !isExecutorOf(env, task) {
			continue
		}
		if args, _ := ps.Args(pid); len(args) > 0 && filepath.Base(args[0]) == "mesos-docker-executor" {
			return 0, errors.New("it runs under the Docker containerizer, where nodeagent cannot signal its JVM")
		}
		return pid, nil
	}
	return 0, fmt.Errorf("%w, or may not look at it", errNoProcess)
}

func descendsFrom(pid, ancestor int) bool {
	for pid != ancestor && pid != 0 {
		stat, _ := ps.ReadStat(pid) // one that has gone has the parent 0
		pid = stat.Parent
	}
	return pid == ancestor
}

// isSparkExecutor goes by the command line, which names the application by its framework's ID and the executor by its task's.
func isSparkExecutor(pid int, task change.TaskRef) bool {
	args, _ := ps.Args(pid) // it may have ended
	has := func(option, value string) bool {
		i := slices.Index(args, option)
		return i >= 0 && i+1 < len(args) && args[i+1] == value
	}
	return slices.Contains(args, sparkExecutorClass) && filepath.Base(args[0]) == "java" &&
		has("--executor-id", task.ID) && has("--app-id", task.FrameworkID)
}

func catches(pid int, signal syscall.Signal) bool {
	mask, err := strconv.ParseUint(ps.Status(pid, "SigCgt"), 16, 64)
	return err == nil && mask&(1<<(signal-1)) != 0
}
