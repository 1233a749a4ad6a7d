// Package service starts and stops the Mesos agent through whatever runs it
// on this host.
package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// tailBytes is how much of a failed command's output its error quotes.
const tailBytes = 1024

// A Command controls the agent through two programs of the site's own, run
// without a shell. Both must be safe to repeat.
type Command struct {
	start, stop []string
}

// NewCommand takes each command as a program and its arguments. The start
// command exits once the agent is launched, and stop once the agent has gone.
func NewCommand(start, stop []string) (*Command, error) {
	if err := errors.Join(checkArgv("start", start), checkArgv("stop", stop)); err != nil {
		return nil, err
	}
	return &Command{start: slices.Clone(start), stop: slices.Clone(stop)}, nil
}

// checkArgv looks for the program now: after the agent has been stopped is too
// late to learn that nothing can start it.
func checkArgv(verb string, argv []string) error {
	const how = "give the program and its arguments as a list, such as [/usr/local/bin/agent, up]; no shell is used"
	if len(argv) == 0 {
		return fmt.Errorf("no %s command: %s", verb, how)
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return fmt.Errorf("%s command: %w: %s", verb, err, how)
	}
	return nil
}

// Start runs the start command and returns once that has exited. What it leaves
// running outlives the caller. If ctx ends first, only the command is killed.
func (c *Command) Start(ctx context.Context) error { return run(ctx, "start", c.start) }

// Stop runs the stop command in the same way as Start.
func (c *Command) Stop(ctx context.Context) error { return run(ctx, "stop", c.stop) }

func run(ctx context.Context, verb string, argv []string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr = detached()

	// The agent inherits this output. A pipe would keep Run waiting for the
	// agent, and would break under it when we exit. A full or read-only temp
	// folder must not keep the agent down, so then the output is dropped.
	output, outputErr := namelessFile()
	if outputErr == nil {
		defer output.Close()
		cmd.Stdout, cmd.Stderr = output, output
	}

	err := cmd.Run()
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	err = fmt.Errorf("%s command %q: %w", verb, argv, err)
	if outputErr != nil {
		return fmt.Errorf("%w (its output was lost: %s)", err, outputErr.Error())
	}
	if text := tail(output); text != "" {
		return fmt.Errorf("%w: %q", err, text)
	}
	return err
}

func tail(f *os.File) string {
	info, err := f.Stat()
	if err != nil {
		return ""
	}
	buf := make([]byte, tailBytes)
	n, _ := f.ReadAt(buf, max(0, info.Size()-tailBytes))
	return strings.TrimSpace(string(buf[:n]))
}
