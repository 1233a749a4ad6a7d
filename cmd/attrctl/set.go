package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
)

func (c *cli) setCommand() *cobra.Command {
	var f nodeFlags
	var patch api.Patch
	cmd := &cobra.Command{
		Use:   "set (NODE... | -l SELECTOR) KEY=VALUE... KEY-...",
		Short: "Add, change or remove attributes",
		Long: "Add, change or remove attributes by soft restart. The agent keeps its ID.\n" +
			"Tasks are affected if an attribute is changed or removed, or if their framework does not checkpoint.",
		Example: "  attrctl set node1 rack=b old- --tasks keep\n  attrctl set -l os=linux tier=gold --role web --dry-run\n  attrctl set -l os --publish os,distro",
	}
	f.register(cmd)
	cmd.Flags().StringVar(&patch.Role, "role", "", "also reserve the nodes for this `role`")
	cmd.Flags().StringSliceVar(&patch.Publish, "publish", nil, "make these `facts` into attributes, with each node's own values")
	cmd.Flags().StringSliceVar(&patch.Unpublish, "unpublish", nil, "withdraw these `facts` from the attributes")
	cmd.Flags().BoolVar(&patch.NewID, "new-id", false, "give the agent, which must be empty, a new ID")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		first := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "=") || strings.HasSuffix(arg, "-") })
		if first < 0 {
			if first = len(args); !patch.NewID && len(patch.Publish)+len(patch.Unpublish) == 0 {
				return errors.New("give at least one KEY=VALUE to set, or KEY- to remove")
			}
		}
		if err := patch.SetAttributes(args[first:]); err != nil {
			return err
		}
		return c.changeNodes(ctx, client, &f, args[:first], patch)
	})
}
