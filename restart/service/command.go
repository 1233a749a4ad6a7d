// Package service starts and stops the Mesos agent through whatever runs it
// on this host.
package service

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
)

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
func (c *Command) Start(ctx context.Context) error { return wrap("start", run(ctx, c.start...)) }

// Stop runs the stop command in the same way as Start.
func (c *Command) Stop(ctx context.Context) error { return wrap("stop", run(ctx, c.stop...)) }

func wrap(verb string, err error) error {
	if err != nil {
		return fmt.Errorf("%s %w", verb, err)
	}
	return nil
}
