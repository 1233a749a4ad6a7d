package executors

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/testing/needs"
)

var sparkTask = change.TaskRef{ID: "7", Executor: "7", FrameworkID: "F0"}

// A sparkTree is an executor's process, with a child that has the command line of Spark's JVM.
type sparkTree struct {
	executor, jvm, executorID string
	// traps are the signals that the child handles.
	traps string
	// elsewhere has it run outside the task's sandbox.
	elsewhere bool
}

// start returns a function that ends the tree, and returns the signals that its child got.
func (tree sparkTree) start(h host) (signals func() string) {
	sandbox := filepath.Join(h.workDir, "slaves/S0/frameworks/F0/executors/7/runs/latest")
	h.check(os.MkdirAll(sandbox, 0o750))
	child := `for s in ` + tree.traps + `; do trap "echo $s" $s; done; echo ready; read end; echo alive`
	cmd := exec.Command(needs.Program(h.t, "bash"), "-c", `(exec -a "$0" bash -c "$@"); :`,
		tree.jvm, child, sparkExecutorClass, "--executor-id", tree.executorID, "--app-id", "F0")
	cmd.Args[0], cmd.Dir, cmd.Env = tree.executor, sandbox, append(os.Environ(), "MESOS_EXECUTOR_ID=7", "MESOS_FRAMEWORK_ID=F0")
	if tree.elsewhere {
		cmd.Dir = h.t.TempDir()
	}
	in, err := cmd.StdinPipe()
	h.check(err)
	out, err := cmd.StdoutPipe()
	h.check(err)
	h.check(cmd.Start())
	lines := bufio.NewScanner(out)
	lines.Scan()
	return func() string {
		in.Close()
		var said []string
		for lines.Scan() {
			said = append(said, lines.Text())
		}
		h.check(cmd.Wait())
		got, alive := strings.CutSuffix(strings.Join(said, ""), "alive")
		if !alive {
			h.t.Errorf("the child was killed, having said %q", said)
		}
		return got
	}
}

func TestOnlyTheTasksOwnJVMIsDecommissioned(t *testing.T) {
	h := newHost(t)
	tree := sparkTree{executor: "mesos-executor", jvm: "/usr/bin/java", executorID: "7", traps: "PWR USR1", elsewhere: true}
	stranger := tree.start(h)
	tree.elsewhere = false
	own := tree.start(h)
	h.check(h.Decommission("S0", sparkTask, "PWR"))
	if own, stranger := own(), stranger(); own != "PWR" || stranger != "" {
		t.Errorf("the task got %q, and a stranger with its command line %q", own, stranger)
	}
}

func TestARefusalSignalsNothing(t *testing.T) {
	for _, c := range []struct {
		tree         sparkTree
		signal, want string
	}{
		{sparkTree{"mesos-executor", "java", "7", "TERM", false}, "TERM", "only PWR and USR1"},
		{sparkTree{"mesos-executor", "java", "7", "USR1", false}, "PWR", "does not handle SIGPWR"},
		{sparkTree{"mesos-executor", "java", "8", "PWR", false}, "PWR", "none of its processes"},
		{sparkTree{"mesos-executor", "spark-class", "7", "PWR", false}, "PWR", "none of its processes"},
		{sparkTree{"mesos-executor", "java", "7", "PWR", true}, "PWR", "does not see"},
		{sparkTree{"mesos-docker-executor", "java", "7", "PWR", false}, "PWR", "Docker containerizer"},
	} {
		h := newHost(t)
		signals := c.tree.start(h)
		err := h.Decommission("S0", sparkTask, c.signal)
		if got := signals(); err == nil || !strings.Contains(err.Error(), c.want) || got != "" {
			t.Errorf("%+v: %v, and it got %q", c, err, got)
		}
	}
}
