// Command attrctl is the service, and the CLI, that changes the attributes and
// roles of running Mesos agents.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/cmdhelp"
	"github.com/attrctl/attrctl/internal/cli/demo"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/server"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/internal/sys/version"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == demo.ChildCommand {
		minicluster.Main(os.Args[2:])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	if errors.Is(err, errWouldChange) {
		os.Exit(2)
	}
	if err != nil {
		display.Error(os.Stderr, "attrctl", err)
		os.Exit(1)
	}
}

// cli is what every command shares.
type cli struct {
	in       io.Reader
	out, err io.Writer

	server, tokenFile, caFile string
	format                    string
}

func run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) error {
	root := rootCommand(in, out, errOut)
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

func rootCommand(in io.Reader, out, errOut io.Writer) *cobra.Command {
	c := &cli{in: in, out: out, err: errOut}
	root := &cobra.Command{
		Use:   "attrctl",
		Short: "Change the attributes and roles of running Mesos agents",
		Long: "attrctl changes the attributes and roles of Mesos agents, keeping their IDs and their tasks.\n" +
			"It finds its server in ATTRCTL_SERVER and its token in ATTRCTL_TOKEN.",
		Example:       "  attrctl demo\n  attrctl set node1 rack=b --tasks keep",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&c.server, "server", "", "attrctl's `URL`, or several joined by commas (default $ATTRCTL_SERVER, or http://"+server.DefaultListen+")")
	root.PersistentFlags().StringVar(&c.tokenFile, "token-file", "", "read the token from this `file`, not from $ATTRCTL_TOKEN")
	root.PersistentFlags().StringVar(&c.caFile, "ca-file", "", "trust only the authorities in this PEM `file` (default $ATTRCTL_CA_FILE)")
	root.AddCommand(
		without(root, c.demoCommand(), "server", "token-file", "ca-file"),
		without(root, c.serveCommand(), "server", "token-file"),
		c.statusCommand(),
		c.tasksCommand(),
		c.whyCommand(),
		c.nodeCommand(),
		c.setCommand(),
		c.roleCommand(),
		c.resourcesCommand(),
		c.diskCommand(),
		c.fitCommand(),
		c.subclusterCommand(),
		c.applyCommand(),
		c.opCommand(),
		c.eventsCommand(),
		c.freezeCommand(),
		c.statsCommand(),
		c.tokenCommand(),
		c.doctorCommand(),
	)
	root.AddCommand(c.cordonCommands()...)
	root.AddCommand(c.maintainCommand(), c.backupCommand(), c.restoreCommand())
	root.SetOut(out)
	root.SetErr(errOut)
	cmdhelp.AddBuiltins(root)
	return root
}

// without keeps some of root's flags from a command that has no use for them.
func without(root, cmd *cobra.Command, names ...string) *cobra.Command {
	for _, name := range names {
		cmd.Flags().Func(name, "", func(string) error { return fmt.Errorf("%s %s has no such flag", root.Name(), cmd.Name()) })
		cobra.CheckErr(cmd.Flags().MarkHidden(name))
	}
	return cmd
}

func (c *cli) client() (*api.Client, error) {
	token := strings.TrimSpace(os.Getenv("ATTRCTL_TOKEN"))
	if c.tokenFile != "" {
		var err error
		if token, err = textfile.Token(c.tokenFile); err != nil {
			return nil, fmt.Errorf("read token: %w", err)
		}
	}
	servers := cmp.Or(c.server, os.Getenv("ATTRCTL_SERVER"), "http://"+server.DefaultListen)
	if strings.Contains(servers, "@") {
		return nil, errors.New("the server's address holds a password; leave it out, and put the token in ATTRCTL_TOKEN or --token-file")
	}
	return api.NewClient(strings.Split(servers, ","), token, tlsconf.Client{CAFile: cmp.Or(c.caFile, os.Getenv("ATTRCTL_CA_FILE"))})
}

// remote makes cmd one that talks to the server and takes -o.
func (c *cli) remote(cmd *cobra.Command, do func(ctx context.Context, client *api.Client, args []string) error) *cobra.Command {
	cmd.Flags().StringVarP(&c.format, "output", "o", "table", "output `format`: table or json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if c.format != "table" && c.format != "json" {
			return fmt.Errorf("-o is %q; want table or json", c.format)
		}
		client, err := c.client()
		if err != nil {
			return err
		}
		return do(cmd.Context(), client, args)
	}
	return cmd
}

func (c *cli) json() bool { return c.format == "json" }

// group returns a command that only holds others. Cobra would take an unknown
// verb under it for a request for help, and exit 0.
func group(cmd *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(verbs...)
	return cmd
}

// show prints the server's answer, unless asking for it failed: as JSON if -o says
// so, and otherwise with forPeople.
func show[T any](c *cli, answer T, err error, forPeople func(T) error) error {
	switch {
	case err != nil:
		return err
	case c.json():
		return display.JSON(c.out, answer)
	}
	return forPeople(answer)
}

func (c *cli) warn(warnings ...string) {
	for _, w := range warnings {
		display.Line(c.err, "warning: %s", w)
	}
}
