package gate

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/restart"
)

// actAsCommand takes an exit status, and what to print.
func actAsCommand(args []string) {
	switch args[1] {
	case "input":
		_, _ = io.Copy(os.Stdout, os.Stdin)
	case "environment":
		fmt.Printf("secret=%s;\n", os.Getenv("GATE_TEST_SECRET"))
	case "complaint":
		fmt.Fprintln(os.Stderr, "no such calendar")
	default:
		fmt.Printf("looking\n%s\n", args[1])
	}
	status, _ := strconv.Atoi(args[0])
	os.Exit(status)
}

func command(role ...string) Config {
	c := config(role...)
	c.Type = Command
	return c
}

func TestCommandAnswersByItsExitStatus(t *testing.T) {
	t.Setenv("GATE_TEST_SECRET", "hunter2")
	if err := review(t, command("command", "0", "fine")); err != nil {
		t.Error(err)
	}
	if err := review(t, command("command", "77", "never")); !errors.Is(err, restart.ErrVetoed) || err.Error() != `gate "g" refused: never` {
		t.Errorf("got %v, want a veto", err)
	}
	for role, want := range map[string]string{
		"1 busy":        "says not now: busy",
		"1 complaint":   "says not now: no such calendar",
		"2 complaint":   "failed (exit status 2): no such calendar",
		"1 input":       `{"node":"node7","change":{"method":"soft_restart",`,
		"1 environment": "secret=;",
	} {
		wantDelay(t, review(t, command(strings.Fields("command "+role)...)), want)
	}
}

func TestFaultOfACommandMeansNotNow(t *testing.T) {
	c := command("never serve")
	c.Timeout = 300 * time.Millisecond
	wantDelay(t, review(t, c), "gave no answer in 300ms and was killed")

	c = command("command", "0", "fine")
	c.SHA256 = strings.Repeat("0", 64)
	wantDelay(t, review(t, c), "does not match the configured sha256")

	c = command()
	c.Command[0] += "-absent"
	wantDelay(t, review(t, c), "cannot be started")
}

func TestAPluginThatIsRunAsACommandAllowsNothing(t *testing.T) {
	wantDelay(t, review(t, command("allow")), "says not now")
}
