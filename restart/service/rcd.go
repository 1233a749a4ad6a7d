package service

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
)

// RCD controls the agent's rc.d script through service(8). Its verbs are those
// that work whether or not rc.conf enables the script.
type RCD struct {
	name string
}

var scriptName = regexp.MustCompile(`^\w[\w.-]*$`)

// NewRCD takes the name of the script.
func NewRCD(name string) (*RCD, error) {
	if !scriptName.MatchString(name) {
		return nil, fmt.Errorf("name is %q; want the agent's rc.d script as `service -l` lists it", name)
	}
	return &RCD{name}, nil
}

// Start starts the script unless it runs, which rc.subr would call a failure.
func (r *RCD) Start(ctx context.Context) error {
	// If the question fails, the start is still worth a try.
	if running, _ := r.running(ctx); running {
		return nil
	}
	return run(ctx, "service", r.name, "onestart")
}

// Stop stops the script if it runs, and waits until its status agrees.
func (r *RCD) Stop(ctx context.Context) error {
	if running, err := r.running(ctx); err != nil || !running {
		return err
	}
	if err := run(ctx, "service", r.name, "onestop"); err != nil {
		// It also fails if the agent has just gone by itself.
		if running, statusErr := r.running(ctx); statusErr != nil || running {
			return err
		}
	}
	return until(ctx, func() (bool, error) {
		running, err := r.running(ctx)
		return !running, err
	})
}

// CheckStop makes sure that the script knows of the running agent. rc.subr
// signals only the process in its pidfile, so executors are not at risk.
func (r *RCD) CheckStop(ctx context.Context, _ map[string]string) (hazard string, err error) {
	if err := r.status(ctx); err != nil {
		return "", fmt.Errorf("the agent runs, but rc.d does not say so: %w; check agent.service.name, and that the script sets pidfile or procname", err)
	}
	return "", nil
}

func (r *RCD) status(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return run(ctx, "service", r.name, "onestatus")
}

func (r *RCD) running(ctx context.Context) (bool, error) {
	err := r.status(ctx)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return false, nil
	}
	return err == nil, err
}
