package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"time"

	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/restart"
)

// rcScript controls the agent's rc.d script through service(8). Its verbs are those
// that work whether or not rc.conf enables the script.
type rcScript struct {
	standalone
	name string
	root fs.FS
}

var scriptName = regexp.MustCompile(`^\w[\w.-]*$`)

// NewRCD takes the name of the script.
func NewRCD(name string) (restart.Service, error) {
	if !scriptName.MatchString(name) {
		return nil, fmt.Errorf("name is %q; want the agent's rc.d script as `service -l` lists it", name)
	}
	return &rcScript{name: name, root: os.DirFS("/")}, nil
}

// Start starts the script unless it runs, which rc.subr would call a failure.
func (r *rcScript) Start(ctx context.Context) error {
	// If the question fails, the start is still worth a try.
	if running, _ := r.running(ctx); running {
		return nil
	}
	return run(ctx, "service", r.name, "onestart")
}

// Stop stops the script if it runs, and waits until its status agrees.
func (r *rcScript) Stop(ctx context.Context) error {
	if running, err := r.running(ctx); err != nil || !running {
		return err
	}
	if err := run(ctx, "service", r.name, "onestop"); err != nil {
		// It also fails if the agent has just gone by itself.
		if running, statusErr := r.running(ctx); statusErr != nil || running {
			return err
		}
	}
	return backoff.Until(ctx, statePoll, func() (bool, error) {
		running, err := r.running(ctx)
		return !running, err
	})
}

// scriptDirs may each hold a script, or its settings, under its name.
var scriptDirs = []string{"etc/rc.d/", "usr/local/etc/rc.d/", "etc/rc.conf.d/", "usr/local/etc/rc.conf.d/"}

// stopsWithUSR1 finds rc.subr's setting for that signal, which is 30 on FreeBSD.
var stopsWithUSR1 = regexp.MustCompile(`(?m)^[ \t]*sig_stop=["']?((?i:(SIG)?USR1)|30)\b`)

// CheckStop makes sure that the script knows of the running agent. rc.subr
// signals only the process in its pidfile, so only the choice of signal can put
// executors at risk.
func (r *rcScript) CheckStop(ctx context.Context, _ map[string]string) (hazard string, err error) {
	if err := r.status(ctx); err != nil {
		return "", fmt.Errorf("the agent runs, but rc.d does not say so: %w; check agent.service.name, and that the script sets pidfile or procname", err)
	}
	for _, dir := range scriptDirs {
		// Most of these do not exist.
		if text, _ := fs.ReadFile(r.root, dir+r.name); stopsWithUSR1.Match(text) {
			return "", fmt.Errorf("/%s sets sig_stop to SIGUSR1, on which the agent kills its tasks and gives up its ID; remove that line", dir+r.name)
		}
	}
	return "", nil
}

// Describe gives the text of the script and of its settings.
func (r *rcScript) Describe(context.Context) (restart.Description, error) {
	definition := []byte(r.name)
	for _, dir := range scriptDirs {
		text, _ := fs.ReadFile(r.root, dir+r.name) // most of these do not exist
		definition = append(definition, text...)
	}
	return restart.Description{Definition: string(definition)}, nil
}

// Exited knows of no end: rc.d keeps no record of one.
func (*rcScript) Exited(context.Context, time.Time) (status, log string) { return "", "" }

func (r *rcScript) status(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return run(ctx, "service", r.name, "onestatus")
}

func (r *rcScript) running(ctx context.Context) (bool, error) {
	err := r.status(ctx)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return false, nil
	}
	return err == nil, err
}
