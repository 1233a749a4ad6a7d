package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/nodeagent/install"
	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/restart/service"
)

// installLimit outlasts the stop of a nodeagent that is in mid-change.
const installLimit = 11 * time.Minute

func (c *cli) installCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "install",
		Short: "Make nodeagent a system service, and start it",
		Long: "Register this program with systemd, rc.d or Windows, have it start at boot, and start it. Under systemd, also run\n" +
			"`nodeagent prestart` before each start of the Mesos agent. It is safe to repeat, and never restarts the Mesos agent.",
		Example: "  nodeagent install\n  nodeagent install --config /opt/nodeagent/nodeagent.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			spec, err := c.serviceSpec()
			if err != nil {
				return err
			}
			system, err := install.Local()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), installLimit)
			defer cancel()
			notes, err := system.Install(ctx, spec)
			if err != nil {
				return err
			}
			for _, note := range append([]string{"nodeagent is running, and starts at boot"}, notes...) {
				display.Line(c.out, "%s", note)
			}
			return nil
		},
	}
}

// serviceSpec checks the config, so that a service that cannot run is refused.
func (c *cli) serviceSpec() (spec install.Spec, err error) {
	config, err := nodeagent.LoadConfig(c.configPath)
	if err != nil {
		return spec, err
	}
	host, err := config.Host()
	if err != nil {
		return spec, err
	}
	if spec.StateDir = config.StateDir; !filepath.IsAbs(spec.StateDir) || !filepath.IsAbs(host.WorkDir) {
		return spec, fmt.Errorf("%s: a service does not run in this directory; give state_dir, agent.work_dir and every other path in full", c.configPath)
	}
	if systemd, ok := host.Service.(*service.Systemd); ok {
		spec.AgentUnit = systemd.Unit()
	}
	if spec.Config, err = filepath.Abs(c.configPath); err != nil {
		return spec, err
	}
	spec.Program, err = ownPath()
	return spec, err
}

// ownPath prefers the name that we were called by. That may be a link which an
// upgrade points at the next release.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	called, _ := exec.LookPath(os.Args[0])
	a, errA := os.Stat(called)
	b, errB := os.Stat(path)
	if errA == nil && errB == nil && os.SameFile(a, b) {
		return filepath.Abs(called)
	}
	return path, nil
}

func (c *cli) uninstallCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop the system service, and remove it",
		Long: "Undo `nodeagent install`. The config, the state directory, the edits of `init --fix` and the Mesos agent stay as they are,\n" +
			"so the agent still starts with its current attributes. It refuses while a change is unfinished.",
		Example: "  nodeagent uninstall",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			system, err := install.Local()
			if err != nil {
				return err
			}
			unfinished := (&restart.Host{StateDir: nodeagent.StateDir(c.configPath)}).Unfinished
			if force {
				unfinished = func() (string, error) { return "", nil }
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), installLimit)
			defer cancel()
			err = install.Uninstall(ctx, system, unfinished)
			if errors.As(err, new(install.UnfinishedError)) {
				return fmt.Errorf("%w; let it end, cancel it with `attrctl op cancel`, or pass --force", err)
			} else if err != nil {
				return err
			}
			display.Line(c.out, "nodeagent is no longer a service; its config and state are kept")
			c.leaveAgentFit(ctx)
			return nil
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "go on even if a change is unfinished")
	return cmd
}

// leaveAgentFit does for the last time what `nodeagent prestart` did before each start of the
// agent. A fault must not keep the package from being removed, so it is only shown.
func (c *cli) leaveAgentFit(ctx context.Context) {
	host, err := c.host()
	if err != nil {
		return // the config may be gone already
	}
	if err := c.prestart(ctx, false); err != nil {
		display.Line(c.err, "check the agent's files: %v", err)
	}
	for _, drift := range host.Status(ctx).Drift {
		display.Line(c.err, "before the agent next starts: %s", drift)
	}
}
