package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

func (c *cli) freezeCommand() *cobra.Command {
	var off, status bool
	var reason string
	cmd := &cobra.Command{
		Use:     "freeze",
		Short:   "Keep every operation from starting on further nodes",
		Long:    "Keep every operation from starting on further nodes. Changes under way run to their end, and cordons still work.",
		Example: "  attrctl freeze --reason 'network incident'\n  attrctl freeze --off",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&off, "off", false, "lift the freeze")
	cmd.Flags().BoolVar(&status, "status", false, "only say whether the fleet is frozen")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the record")
	cmd.MarkFlagsMutuallyExclusive("off", "status")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) (err error) {
		var f api.Freeze
		if status {
			f, err = api.Get[api.Freeze](ctx, client, "/v1/freeze")
		} else {
			f, err = api.Do[api.Freeze](ctx, client, http.MethodPut, "/v1/freeze", api.Freeze{Frozen: !off, Reason: reason})
		}
		switch {
		case err != nil:
			return err
		case c.json():
			return display.JSON(c.out, f)
		case f.Frozen:
			display.Line(c.out, "The fleet is frozen %s", byAt(f.By, f.Since, f.Reason))
		default:
			display.Line(c.out, "The fleet is not frozen.")
		}
		return nil
	})
}
