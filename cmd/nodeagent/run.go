package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/node"
	"github.com/attrctl/attrctl/internal/osservice"
	"github.com/attrctl/attrctl/internal/version"
)

func (c *cli) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "run",
		Short:   "Run the service",
		Long:    "Enrol with attrctl, make the changes that it grants, and keep managed attributes in place.\nStarting or stopping this never restarts the Mesos agent.",
		Example: "  nodeagent run --config /etc/nodeagent/nodeagent.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return osservice.Run(cmd.Context(), c.err, c.openNode)
		},
	}
}

func (c *cli) openNode(log *slog.Logger) (osservice.Daemon, error) {
	config, err := node.LoadConfig(c.configPath)
	if err != nil {
		return nil, err
	}
	n, err := node.New(config, log)
	if err != nil {
		return nil, err
	}
	log.Info("starting", "version", version.String(), "config", c.configPath)
	return n, nil
}
