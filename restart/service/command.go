// Package service starts and stops the Mesos agent through whatever runs it
// on this host.
package service

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/restart"
)

// commands controls the agent through two programs of the site's own, run
// without a shell. Both must be safe to repeat.
type commands struct {
	standalone
	start, stop []string
}

// NewCommand takes each command as a program and its arguments. The start
// command exits once the agent is launched, and stop once the agent has gone.
func NewCommand(start, stop []string) (restart.Service, error) {
	if err := errors.Join(checkArgv("start", start), checkArgv("stop", stop)); err != nil {
		return nil, err
	}
	return &commands{start: slices.Clone(start), stop: slices.Clone(stop)}, nil
}

// checkArgv looks for the program now: after the agent has been stopped is too
// late to learn that nothing can start it.
func checkArgv(verb string, argv []string) error {
	const how = "give the program and its arguments as a list, such as [/usr/local/bin/agent, up]; no shell is used"
	if len(argv) == 0 {
		return fmt.Errorf("no %s command: %s", verb, how)
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		// A whole command line may stand in the program's place, flags and all.
		if missing, ok := errors.AsType[*exec.Error](err); ok && strings.Contains(argv[0], " ") {
			first, _, _ := strings.Cut(missing.Name, " ")
			err = &exec.Error{Name: first + " ...", Err: exec.ErrNotFound}
		}
		return fmt.Errorf("%s command: %w: %s", verb, err, how)
	}
	return nil
}

// Start runs the start command and returns once that has exited. What it leaves
// running outlives the caller. If ctx ends first, only the command is killed.
func (c *commands) Start(ctx context.Context) error { return runOwn(ctx, "start", c.start) }

// Stop runs the stop command in the same way as Start.
func (c *commands) Stop(ctx context.Context) error { return runOwn(ctx, "stop", c.stop) }

// CheckStop knows of no hazard. What a command does shows only in its effect.
func (*commands) CheckStop(context.Context, map[string]string) (hazard string, err error) {
	return "", nil
}

// Exited knows of no end: the start command leaves the agent behind.
func (*commands) Exited(context.Context, time.Time) (status, log string) { return "", "" }

// runOwn names only the program in its error, since an argument may be a flag of the agent's.
func runOwn(ctx context.Context, verb string, argv []string) error {
	output, err := execute(ctx, argv)
	if err != nil {
		return fmt.Errorf("%s command %q: %w", verb, argv[0], withhold(err, argv[0], output))
	}
	return nil
}
