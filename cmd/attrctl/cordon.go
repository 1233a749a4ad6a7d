package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
)

func (c *cli) cordonCommands() []*cobra.Command {
	command := func(action api.Action, short, long, example string) *cobra.Command {
		var f nodeFlags
		cmd := &cobra.Command{Use: string(action) + " (NODE... | -l SELECTOR)", Short: short, Long: long, Example: example}
		f.registerSelector(cmd)
		switch action {
		case api.ActionDrain:
			f.registerPolicy(cmd, "wait (default), move or evict")
		case api.ActionUncordon:
			f.registerBasics(cmd)
			cmd.Flags().StringVar(&f.Deadline, "deadline", "", "give up on a node that takes longer than this `duration` to boot (default 5m), or to end a drain (default 30m)")
		default:
			f.registerBasics(cmd)
		}
		return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
			return c.changeNodes(ctx, client, &f, args, api.Patch{Action: action})
		})
	}
	return []*cobra.Command{
		command(api.ActionCordon, "Keep nodes from getting new tasks",
			"Keep nodes from getting new tasks, through reboots and other changes, until `attrctl uncordon`.\nRunning tasks are left alone. It needs no nodeagent.",
			"  attrctl cordon node1 --reason 'failing disk'"),
		command(api.ActionDrain, "Cordon nodes and clear them of tasks",
			"Cordon nodes and wait until their tasks have finished, or with --tasks evict, end them.\nThe nodes stay cordoned either way.",
			"  attrctl drain node1 --tasks evict --evict-after 5m --reason 'kernel upgrade'"),
		command(api.ActionUncordon, "Return nodes to service",
			"Lift a cordon and reactivate the agent, once it is up and would no longer lose new tasks to a drain.",
			"  attrctl uncordon node1"),
	}
}
