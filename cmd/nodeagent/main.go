// Command nodeagent runs beside a Mesos agent, and changes its attributes and
// roles for attrctl.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/cmdhelp"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sys/version"
	"github.com/attrctl/attrctl/restart"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed terminal or pipe must not kill us while the agent is stopped.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	switch {
	case errors.Is(err, errChanged):
		os.Exit(2)
	case err != nil:
		display.Error(os.Stderr, "nodeagent", err)
		os.Exit(1)
	}
}

// cli is what every command shares.
type cli struct {
	out, err   io.Writer
	configPath string
}

func run(ctx context.Context, args []string, out, errOut io.Writer) error {
	root := rootCommand(out, errOut)
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

func rootCommand(out, errOut io.Writer) *cobra.Command {
	c := &cli{out: out, err: errOut}
	root := &cobra.Command{
		Use:           "nodeagent",
		Short:         "Change the attributes and roles of the Mesos agent on this host",
		Example:       "  nodeagent run\n  nodeagent apply rack=b --tasks keep",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&c.configPath, "config", nodeagent.DefaultConfigPath(), "the config `file`")
	root.AddCommand(
		c.runCommand(),
		c.installCommand(),
		c.uninstallCommand(),
		c.applyCommand(),
		c.statusCommand(),
		c.prestartCommand(),
		c.statsCommand(),
		c.initCommand(),
		c.doctorCommand(),
	)
	root.SetOut(out)
	root.SetErr(errOut)
	cmdhelp.AddBuiltins(root)
	return root
}

func (c *cli) host() (*restart.Host, error) {
	config, err := nodeagent.LoadConfig(c.configPath)
	if err != nil {
		return nil, err
	}
	return config.Host()
}

// format is the value of -o.
type format string

func (f *format) register(cmd *cobra.Command) {
	*f = "table"
	cmd.Flags().VarP(f, "output", "o", "table or json")
}

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(text string) error {
	if text != "table" && text != "json" {
		return errors.New("want table or json")
	}
	*f = format(text)
	return nil
}
