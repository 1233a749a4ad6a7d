package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/demo"
)

func (c *cli) demoCommand() *cobra.Command {
	var o demo.Options
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run a small cluster on loopback to try attrctl on",
		Long:    "Run attrctl, a few nodeagents and a simulated Mesos cluster on loopback, until Ctrl-C. It needs no root.",
		Example: "  attrctl demo\n  attrctl demo --agents 6 --mesos-bin /usr/local/sbin",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Program = os.Args[0]
			o.CLI = func(ctx context.Context, args ...string) error { return run(ctx, args, c.in, c.out, c.err) }
			return demo.Run(cmd.Context(), o, c.out)
		},
	}
	cmd.Flags().IntVar(&o.Agents, "agents", 4, "how many agents to run")
	cmd.Flags().StringVar(&o.Listen, "listen", "", "attrctl's `address` (default 127.0.0.1:7070, or a free port if that is taken)")
	cmd.Flags().StringVar(&o.Dir, "dir", "", "keep the demo's files in this `directory` (default: a temporary one)")
	cmd.Flags().StringVar(&o.MesosBin, "mesos-bin", "", "run real Mesos, from the programs in this `directory`")
	return cmd
}
