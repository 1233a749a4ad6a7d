package hold

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// A child is a shell that says each SIGUSR1 back, and exits with the status that it is told.
type child struct {
	*exec.Cmd
	t     *testing.T
	in    io.Writer
	out   *bufio.Scanner
	lease Lease
}

func heldChild(t *testing.T, limit time.Duration) child {
	if !Permitted() {
		t.Skip("this system does not let us trace our own processes")
	}
	c := child{t: t, lease: Lease(filepath.Join(t.TempDir(), "hold"))}
	c.Cmd = exec.Command("sh", "-c", `exec 3<&0; (read status <&3; exit $status) & trap 'echo signalled; woken=1' USR1; echo ready
		while woken=; wait $!; status=$?; [ -n "$woken" ]; do :; done; exit $status`)
	var err error
	c.in, err = c.StdinPipe()
	c.check(err)
	out, err := c.StdoutPipe()
	c.check(err)
	c.out = bufio.NewScanner(out)
	c.check(c.Start())
	t.Cleanup(func() {
		c.release()
		_ = c.Process.Kill()
		_ = c.Wait()
	})
	c.says("ready")
	c.hold(limit)
	return c
}

func (c child) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c child) hold(limit time.Duration) {
	c.t.Helper()
	if refused, err := c.lease.Hold([]int{c.Process.Pid}, limit); err != nil || len(refused) > 0 {
		c.t.Fatalf("refused %v: %v", refused, err)
	}
}

func (c child) release() { c.check(c.lease.Release(context.WithoutCancel(c.t.Context()))) }

func (c child) says(want string) {
	c.t.Helper()
	if c.out.Scan(); c.out.Text() != want {
		c.t.Fatalf("it says %q, want %q", c.out.Text(), want)
	}
}

func (c child) await(what string, holds func(ps.Stat) bool) {
	c.t.Helper()
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		if stat, _ := ps.ReadStat(c.Process.Pid); holds(stat) {
			return
		} else if time.Since(began) > time.Minute {
			c.t.Fatalf("it never %s: %+v", what, stat)
		}
	}
}

func (c child) exit(status string) {
	c.t.Helper()
	_, err := io.WriteString(c.in, status+"\n")
	c.check(err)
	c.await("exited", func(ps.Stat) bool { return strings.HasPrefix(ps.Status(c.Process.Pid, "State"), "Z") })
}

func (c child) isReapedWith(status int) {
	c.t.Helper()
	if _ = c.Wait(); c.ProcessState.ExitCode() != status {
		c.t.Errorf("its parent saw %v, want status %d", c.ProcessState, status)
	}
}

func TestAParentSeesAnExitOnlyAfterTheReleaseAndWithItsStatus(t *testing.T) {
	c := heldChild(t, time.Hour)
	c.exit("3")
	if pid, err := syscall.Wait4(c.Process.Pid, nil, syscall.WNOHANG, nil); pid != 0 {
		t.Fatalf("its parent reaped it while it was held: %v", err)
	}
	c.release()
	c.isReapedWith(3)
}

func TestAHoldEndsByItself(t *testing.T) {
	c := heldChild(t, 100*time.Millisecond)
	c.exit("0")
	c.isReapedWith(0)
}

func TestAHeldProcessGetsEverySignal(t *testing.T) {
	c := heldChild(t, time.Hour)
	for range 20 {
		// The shell looks for a signal only as it begins to wait, and when that is cut short.
		c.await("slept", func(ps.Stat) bool { return strings.HasPrefix(ps.Status(c.Process.Pid, "State"), "S") })
		c.check(c.Process.Signal(syscall.SIGUSR1))
		c.says("signalled")
	}
}

func TestAHeldProcessStopsAndGoesOnWhenOthersSaySo(t *testing.T) {
	c := heldChild(t, time.Hour)
	c.check(c.Process.Signal(syscall.SIGSTOP))
	c.await("stopped", func(s ps.Stat) bool { return s.Stopped })
	c.check(c.Process.Signal(syscall.SIGCONT))
	c.exit("0")
}

func TestAHolderThatDiesLosesNoSignalAndLeavesNothingStopped(t *testing.T) {
	c := heldChild(t, time.Hour)
	holder := tracerOf(c.Process.Pid)
	c.await("slept", func(ps.Stat) bool { return strings.HasPrefix(ps.Status(c.Process.Pid, "State"), "S") })
	c.check(syscall.Kill(holder, syscall.SIGSTOP))
	c.await("had its holder stopped", func(ps.Stat) bool { s, _ := ps.ReadStat(holder); return s.Stopped })
	c.check(c.Process.Signal(syscall.SIGUSR1))
	c.await("waited for its holder", func(s ps.Stat) bool { return s.Stopped })
	c.check(syscall.Kill(holder, syscall.SIGKILL))
	c.says("signalled")
}

func TestAHoldOutlastsTheSignalsThatEndNodeagent(t *testing.T) {
	c := heldChild(t, time.Hour)
	holder := tracerOf(c.Process.Pid)
	if holder == 0 {
		t.Fatal("it is not held")
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		c.check(syscall.Kill(holder, signal))
	}
	c.exit("3")
	if now := tracerOf(c.Process.Pid); now != holder {
		t.Errorf("its tracer was %d, and is %d", holder, now)
	}
	c.release()
	c.isReapedWith(3)
}

func TestHoldingAgainKeepsTheHolder(t *testing.T) {
	c := heldChild(t, time.Hour)
	holder := tracerOf(c.Process.Pid)
	c.hold(time.Hour)
	if now := tracerOf(c.Process.Pid); now != holder || now == 0 || Check(c.Process.Pid) != nil {
		t.Errorf("its tracer was %d, and is %d", holder, now)
	}
	c.release()
	c.await("was let go", func(ps.Stat) bool { return tracerOf(c.Process.Pid) == 0 })
}

func TestAProcessThatHasExitedIsRefused(t *testing.T) {
	c := heldChild(t, time.Hour)
	c.release()
	c.exit("0")
	if refused, err := c.lease.Hold([]int{c.Process.Pid}, time.Hour); err != nil || refused[c.Process.Pid] == nil {
		t.Errorf("refused %v: %v", refused, err)
	}
}
