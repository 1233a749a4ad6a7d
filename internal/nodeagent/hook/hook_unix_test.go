//go:build unix

package hook

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart"
)

// shell returns a runner whose one hook is a script, with a directory of its own in $0.
func shell(t *testing.T, script string, limit time.Duration) (r *Runner, dir string) {
	t.Parallel()
	dir = t.TempDir()
	return New(filepath.Join(dir, "state"), map[string]Command{"patch": {[]string{"/bin/sh", "-c", script, dir}, limit}}), dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("gave up waiting")
		}
	}
}

// ends waits for the end of a run, and checks it.
func ends(t *testing.T, r *Runner, id string, want restart.HookStage, why string) (s restart.HookState) {
	t.Helper()
	eventually(t, func() bool {
		var err error
		s, err = r.Look(id)
		check(t, err)
		return s.Stage != restart.HookRunning
	})
	if s.Stage != want || !strings.Contains(s.Why, why) {
		t.Fatalf("the run is %s (%s), want %s (%s)", s.Stage, s.Why, want, why)
	}
	return s
}

func TestARunBeginsOnceHoweverOftenItIsStarted(t *testing.T) {
	r, dir := shell(t, `echo ran >> "$0/runs"; echo out; echo err >&2`, time.Minute)
	ends(t, r, "a", restart.HookNotStarted, "")
	for _, id := range []string{"a", "a", "b", "b"} {
		check(t, New(string(r.dir), r.commands).Start(t.Context(), id, "patch"))
		if s := ends(t, r, id, restart.HookSucceeded, ""); s.Output != "out\nerr" {
			t.Errorf("the output is %q", s.Output)
		}
	}
	if runs, _ := os.ReadFile(filepath.Join(dir, "runs")); string(runs) != "ran\nran\n" {
		t.Errorf("two runs left %q", runs)
	}
}

func TestEachEndIsToldApart(t *testing.T) {
	for script, want := range map[string]restart.HookState{
		"exit 3":                   {Stage: restart.HookFailed, Why: "exit status 3"},
		"kill -TERM $$":            {Stage: restart.HookFailed, Why: "terminated"},
		"exit 143":                 {Stage: restart.HookFailed, Why: "143"},
		"kill -KILL $PPID; exit 0": {Stage: restart.HookFailed, Why: "no exit status on record, as in a power cut"},
		// A shutdown signals both.
		"kill -TERM $PPID $$":       {Stage: restart.HookInterrupted, Why: "shutdown"},
		"kill -HUP $PPID; exit 129": {Stage: restart.HookInterrupted, Why: "shutdown"},
	} {
		t.Run(script, func(t *testing.T) {
			r, _ := shell(t, script, time.Minute)
			check(t, r.Start(t.Context(), "a", "patch"))
			ends(t, r, "a", want.Stage, want.Why)
		})
	}
}

func TestAHookPastItsLimitIsEndedWithItsChildren(t *testing.T) {
	r, dir := shell(t, `sleep 600 & echo $! > "$0/child"; wait`, 0)
	var text []byte
	// On a busy machine a short limit may pass before the hook has a child.
	for limit := 500 * time.Millisecond; len(text) == 0; limit *= 2 {
		r.commands["patch"] = Command{r.commands["patch"].Args, limit}
		check(t, r.Start(t.Context(), limit.String(), "patch"))
		ends(t, r, limit.String(), restart.HookFailed, "time limit of "+limit.String())
		text, _ = os.ReadFile(filepath.Join(dir, "child"))
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(t, err)
	eventually(t, func() bool {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat") // a container's first process may reap nothing
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestEndlessOutputFillsNeitherTheDiskNorTheResult(t *testing.T) {
	r, _ := shell(t, `head -c 17000000 /dev/zero
		until size=$(wc -c < "$0/state/output"); [ $size -ge 1048576 ] && [ $size -le 16000000 ]; do sleep 0.05; done
		echo end`, time.Minute)
	check(t, r.Start(t.Context(), "a", "patch"))
	if out := ends(t, r, "a", restart.HookSucceeded, "").Output; len(out) > change.MaxHookOutput || !strings.Contains(out, "end") {
		t.Errorf("the output has %d bytes: %.40q", len(out), out)
	}
}

func TestOnlyAHookOfTheConfigIsRun(t *testing.T) {
	r, _ := shell(t, "", time.Minute)
	if err := r.Start(t.Context(), "a", "/bin/true"); err == nil || !strings.Contains(err.Error(), "only patch") {
		t.Errorf("a path for a name: %v", err)
	}
	r.commands["gone"] = Command{[]string{"/no/such/program"}, time.Minute}
	check(t, r.Start(t.Context(), "a", "gone"))
	ends(t, r, "a", restart.HookFailed, "could not be started")
}

func TestASystemThatGivesNoAnswerMayBeShuttingDown(t *testing.T) {
	ctx, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	if !new(Runner).ShuttingDown(ctx) {
		t.Error("the node would be returned to service")
	}
}
