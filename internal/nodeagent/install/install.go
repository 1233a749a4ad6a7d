// Package install makes nodeagent itself a service of the operating system: it
// installs it, removes it, and speaks to the service manager while it runs.
// Nothing here starts or stops the Mesos agent.
//
// The files beside this one are complete as they stand, with each system's usual
// paths, so that packages can ship them.
package install

import (
	"context"
	"errors"
	"fmt"

	"github.com/kardianos/service"
)

// Name is the service's name on every system.
const Name = "nodeagent"

// A Spec says what to install. Its paths are absolute.
type Spec struct {
	Program, Config, StateDir string
	// AgentUnit is the Mesos agent's systemd unit, if it has one.
	AgentUnit string
}

// A System is this host's service manager. Each method is safe to repeat.
type System interface {
	// Install registers nodeagent, has it start at boot, and starts it. The
	// notes say what the operator should know.
	Install(ctx context.Context, s Spec) (notes []string, err error)
	// Stop returns once nodeagent has gone. It succeeds if none is installed.
	Stop(ctx context.Context) error
	Start(ctx context.Context) error
	// Remove undoes Install for a stopped service. Config and state stay.
	Remove(ctx context.Context) error
}

// An UnfinishedError is the ID of a change that keeps nodeagent installed.
type UnfinishedError string

func (id UnfinishedError) Error() string {
	return fmt.Sprintf("change %s has not ended, and without nodeagent the agent could stay deactivated, or stay stopped until its tasks are lost", string(id))
}

// Uninstall stops and removes the service, unless that would strand a change.
// unfinished returns the ID of any change that has begun and not ended.
func Uninstall(ctx context.Context, sys System, unfinished func() (string, error)) error {
	idle := func() error {
		id, err := unfinished()
		if id != "" {
			return UnfinishedError(id)
		}
		return err
	}
	if err := idle(); err != nil {
		return err
	}
	if err := sys.Stop(ctx); err != nil {
		return err
	}
	// One may have begun just before the stop.
	if err := idle(); err != nil {
		return errors.Join(err, sys.Start(ctx))
	}
	return sys.Remove(ctx)
}

// A registrar enters a service in the system's books, and strikes it out.
type registrar interface {
	Install() error
	Uninstall() error
}

func newRegistrar(c service.Config) (registrar, error) {
	c.Name, c.DisplayName, c.Description = Name, Name, "attrctl node agent for Apache Mesos"
	return service.New(nil, &c)
}

// callPrestart ends each note that says why the system will not run that command.
const callPrestart = "have whatever launches the Mesos agent run `nodeagent prestart` first, and ignore its exit status"
