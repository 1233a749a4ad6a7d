//go:build long

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// terminalWith returns a terminal at which the user has typed keys.
func terminalWith(t testing.TB, keys string) *os.File {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no pseudo-terminals here: %v", err)
	}
	t.Cleanup(func() { keyboard.Close() })
	check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { terminal.Close() })
	_, err = keyboard.WriteString(keys)
	check(t, err)
	return terminal
}

// typing runs a command of the CLI at a terminal, where the user types keys.
func (s *site) typing(keys string, args ...string) (output string, err error) {
	s.t.Helper()
	cmd := exec.CommandContext(s.ctx, filepath.Join(binDir, "attrctl"), args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "ATTRCTL_SERVER="+s.url, "ATTRCTL_TOKEN="+s.token), terminalWith(s.t, keys)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestRolloutAsksAtATerminal(t *testing.T) {
	s := newSite(t)
	hosts := s.addRack(2)
	const question = "This changes 2 nodes. Go ahead? [y/N]"
	for _, keys := range []string{"\n", "no\n", "\x04"} {
		out, err := s.typing(keys, "set", "-l", "rack=a", "rack=b")
		if contains(t, out, "rack: a -> b", question, "nothing was changed"); err == nil {
			t.Errorf("%q exited 0", keys)
		}
	}
	allServe(hosts, "rack:a", 1)

	out, err := s.typing("y\n", "set", "-l", "rack=a", "rack=b")
	contains(t, out, question, "succeeded")
	check(t, err)
	allServe(hosts, "rack:b", 2)
}

func TestApplyAsksOnlyAPersonBeforeItEvicts(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	apply := func(keys string, shown bool, args ...string) error {
		args = append([]string{"apply", "--config", h.configPath, "--tasks", "evict"}, args...)
		cmd, terminal := exec.CommandContext(s.ctx, filepath.Join(binDir, "nodeagent"), args...), terminalWith(t, keys)
		if cmd.Stdin = terminal; shown {
			cmd.Stderr = terminal
		}
		return cmd.Run()
	}
	if apply("no\n", true, "rack=b") == nil {
		t.Error("it exited 0 after a no")
	}
	h.serves("rack:a")
	check(t, apply("y\n", true, "rack=b"))
	h.serves("rack:b")
	check(t, apply("no\n", true, "rack=c", "--yes"))
	check(t, apply("no\n", false, "rack=d"))
	h.serves("rack:d")
}
