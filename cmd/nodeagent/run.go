package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/nodeagent/install"
	"github.com/attrctl/attrctl/internal/sys/version"
)

func (c *cli) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "run",
		Short:   "Run the service",
		Long:    "Enrol with attrctl, make the changes that it grants, and keep managed attributes in place.\nStarting or stopping this never restarts the Mesos agent.",
		Example: "  nodeagent run --config /etc/nodeagent/nodeagent.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return install.Run(cmd.Context(), c.err, c.openNode)
		},
	}
}

func (c *cli) openNode(log *slog.Logger) (install.Daemon, error) {
	config, err := nodeagent.LoadConfig(c.configPath)
	if err != nil {
		return nil, err
	}
	n, err := nodeagent.New(config, log)
	if err != nil {
		return nil, err
	}
	log.Info("starting", "version", version.String(), "config", c.configPath)
	return n, nil
}
