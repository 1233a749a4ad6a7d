package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
)

func (c *cli) roleCommand() *cobra.Command {
	var f nodeFlags
	var patch api.Patch
	cmd := &cobra.Command{
		Use:   "role (NODE... | -l SELECTOR) ROLE",
		Short: "Reserve nodes for a role, or give them back with '*'",
		Long: "Reserve nodes for a role by dynamic reservation, with no restart. The role '*' gives back what attrctl has reserved.\n" +
			"Volumes, and reservations that others made, stay as they are.",
		Example: "  attrctl role node1 web\n  attrctl role node1 eng/batch --resources 'cpus:2;mem:1024' --tasks keep\n  attrctl role node1 '*'",
		Args:    cobra.MinimumNArgs(1),
	}
	f.register(cmd)
	cmd.Flags().StringVar(&patch.Resources, "resources", "", "reserve only this much, as in 'cpus:2;mem:1024'")
	cmd.Flags().BoolVar(&patch.Static, "static", false, "set the role in the agent's flags, by soft restart")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		last := len(args) - 1
		if patch.Role = args[last]; patch.Role == "" {
			return errors.New("the role is empty; to give a node back, use '*'")
		}
		if cmd.Flags().Changed("resources") && patch.Resources == "" {
			return errors.New("--resources is empty; to reserve the whole node, leave it out")
		}
		return c.changeNodes(ctx, client, &f, args[:last], patch)
	})
}
