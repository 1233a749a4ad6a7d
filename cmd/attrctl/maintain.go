package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
)

func (c *cli) maintainCommand() *cobra.Command {
	var f nodeFlags
	patch := api.Patch{Action: api.ActionMaintain}
	cmd := &cobra.Command{
		Use:   "maintain (NODE... | -l SELECTOR) --run HOOK",
		Short: "Clear each node in turn, run a hook on it, and return it to service",
		Long: "Clear each node in turn, run a hook on it, wait for it to return from any reboot, and return it to service.\n" +
			"A hook is a command in the node's nodeagent.yaml. The first failure stops the rest, and leaves its node cordoned.",
		Example: "  attrctl maintain -l kernel=6.1.0-17-amd64 --run patch --tasks move",
	}
	f.registerSelector(cmd)
	f.registerPolicy(cmd, "wait (default), move or evict")
	cmd.Flags().Lookup("deadline").Usage = "give up on a node whose tasks, or whose reboot, take longer than this `duration` (default 30m)"
	cmd.Flags().StringVar(&patch.Hook, "run", "", "the name of the `hook`")
	cobra.CheckErr(cmd.MarkFlagRequired("run"))
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		return c.changeNodes(ctx, client, &f, args, patch)
	})
}
