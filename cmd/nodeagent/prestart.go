package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// prestartLimit is the longest that we hold up the agent's start.
const prestartLimit = 5 * time.Second

func (c *cli) prestartCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "prestart",
		Short: "Make the agent's files fit to start on",
		Long: "Run this before each start of the Mesos agent. It settles the files of an interrupted change, and puts back\n" +
			"managed attributes that another tool has removed. On a new host, it asks the server for the attributes of\n" +
			"the sub-cluster that the host will join. It changes only files, and takes 5 seconds at most.",
		Example: "  nodeagent prestart || true    # in the script that starts the agent",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.prestart(cmd.Context(), true) },
	}
}

// prestart asks the server about a new host only if that is to be managed from now on.
func (c *cli) prestart(ctx context.Context, staysManaged bool) error {
	tooLong := fmt.Errorf("gave up after %s, so that the agent can start", prestartLimit)
	limit, cancel := context.WithTimeoutCause(context.Background(), prestartLimit, tooLong)
	defer cancel()
	// A call on a file cannot be cancelled, only left behind.
	paths, err := backoff.Await(limit, func() ([]string, error) {
		config, err := nodeagent.LoadConfig(c.configPath)
		if err != nil {
			return nil, err
		}
		host, err := config.Host()
		if err != nil {
			return nil, err
		}
		if !staysManaged {
			return host.Prestart(ctx)
		}
		if added, err := config.BeforeFirstStart(ctx, host); err != nil {
			display.Line(c.out, "this new host gets any sub-cluster's attributes once it has enrolled, and not now: %v", err)
		} else if len(added) > 0 {
			display.Line(c.out, "gave this new host its sub-cluster's attributes: %s", strings.Join(slices.Sorted(maps.Keys(added)), ", "))
		}
		return host.Prestart(ctx)
	})
	for _, p := range paths {
		display.Line(c.out, "put managed attributes back in %s", p)
	}
	return err
}
