package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// prestartLimit is the longest that we hold up the agent's start.
const prestartLimit = 5 * time.Second

func (c *cli) prestartCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "prestart",
		Short: "Make the agent's files fit to start on",
		Long: "Run this before each start of the Mesos agent. It settles the files of an interrupted change, and puts back\n" +
			"managed attributes that another tool has removed. It touches only files, and takes 5 seconds at most.",
		Example: "  nodeagent prestart || true    # in the script that starts the agent",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.prestart(cmd.Context()) },
	}
}

func (c *cli) prestart(ctx context.Context) error {
	tooLong := fmt.Errorf("gave up after %s, so that the agent can start", prestartLimit)
	limit, cancel := context.WithTimeoutCause(context.Background(), prestartLimit, tooLong)
	defer cancel()
	// A call on a file cannot be cancelled, only left behind.
	paths, err := backoff.Await(limit, func() ([]string, error) {
		host, err := c.host()
		if err != nil {
			return nil, err
		}
		return host.Prestart(ctx)
	})
	for _, p := range paths {
		display.Line(c.out, "put managed attributes back in %s", p)
	}
	return err
}
