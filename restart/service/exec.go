package service

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

const (
	// tailBytes is how much of a service manager's complaint an error quotes.
	tailBytes = 1024
	// outputBytes is how much of a failed command's output is kept on the host.
	outputBytes = 64 << 10
	// askLimit bounds a question to a service manager. Starts and stops have the
	// caller's deadline.
	askLimit = 10 * time.Second
	// statePoll is the period of waits for a service to change state.
	statePoll = 20 * time.Millisecond
)

func program(ctx context.Context, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr = detached()
	cmd.Env = systemctl.ChildEnv()
	return cmd
}

// run runs a verb of a service manager.
func run(ctx context.Context, argv ...string) error {
	output, err := execute(ctx, argv)
	switch {
	case err == nil:
		return nil
	case slices.Contains(argv, "onestart"):
		// Of these verbs, only rc.d's start lets the agent write to the output.
		err = withhold(err, argv[0], output)
	case output != "":
		err = fmt.Errorf("%w: %q", err, output[max(0, len(output)-tailBytes):])
	}
	return fmt.Errorf("command %q: %w", argv, err)
}

// execute runs a program that may leave the agent running behind it. If that
// fails, it returns the end of the output too.
func execute(ctx context.Context, argv []string) (string, error) {
	cmd := program(ctx, argv)

	// The agent inherits this output. A pipe would keep Run waiting for the
	// agent, and would break under it when we exit. A full or read-only temp
	// directory must not keep the agent down, so then the output is dropped.
	output, outputErr := namelessFile()
	if outputErr == nil {
		defer output.Close()
		cmd.Stdout, cmd.Stderr = output, output
	}

	err := cmd.Run()
	if err == nil {
		return "", nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if outputErr != nil {
		return "", fmt.Errorf("%w (its output was lost: %s)", err, outputErr.Error())
	}
	return tail(output), err
}

func tail(f *os.File) string {
	info, err := f.Stat()
	if err != nil {
		return ""
	}
	buf := make([]byte, outputBytes)
	n, _ := f.ReadAt(buf, max(0, info.Size()-outputBytes))
	return strings.TrimSpace(string(buf[:n]))
}
