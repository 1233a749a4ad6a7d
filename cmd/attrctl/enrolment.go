package main

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

// nodeCommand is `nodes` with its verbs, under either name.
func (c *cli) nodeCommand() *cobra.Command {
	forget := &cobra.Command{
		Use:     "forget NODE",
		Short:   "Remove a departed node, and free its name",
		Example: "  attrctl node forget node7",
		Args:    cobra.ExactArgs(1),
	}
	cmd := c.nodesCommand()
	cmd.Aliases = []string{"node"}
	cmd.AddCommand(
		c.repairCommand(),
		c.approveCommand(),
		c.readmitCommand(),
		c.remote(forget, func(ctx context.Context, client *api.Client, args []string) error {
			body, err := client.Open(ctx, http.MethodDelete, "/v1/nodes/"+url.PathEscape(args[0]), nil, nil)
			if err != nil {
				return err
			}
			return body.Close()
		}))
	return cmd
}

func (c *cli) repairCommand() *cobra.Command {
	var f nodeFlags
	cmd := &cobra.Command{
		Use:     "repair (NODE... | -l SELECTOR)",
		Short:   "Give nodes the attributes and the role that attrctl has on record",
		Long:    "Give nodes the attributes and the role that attrctl has on record, as after a restore from an old backup.",
		Example: "  attrctl node repair node1 --dry-run\n  attrctl node repair node1 --tasks keep",
	}
	f.register(cmd)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		return c.changeNodes(ctx, client, &f, args, api.Patch{Repair: true})
	})
}

func (c *cli) approveCommand() *cobra.Command {
	var a api.Approve
	cmd := &cobra.Command{
		Use:   "approve NODE",
		Short: "Approve a host that waits to enrol",
		Long: "Approve a host that does not connect from the address that the master has for its agent, as behind NAT.\n" +
			"It can then drain that agent, so first compare the code in `attrctl nodes` with the one in the host's nodeagent log.",
		Example: "  attrctl node approve node7\n  attrctl node approve node7 --code 3f9a61c07e",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&a.Code, "code", "", "approve only the host with this `code`; needed if several wait under the name")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		w, err := api.Do[api.WaitingHost](ctx, client, http.MethodPost, "/v1/nodes/"+url.PathEscape(args[0])+"/approve", a)
		return show(c, w, err, func(w api.WaitingHost) error {
			display.Line(c.out, "Approved the host at %s, with the code %s, as %s.", cmp.Or(w.Address, "an unknown address"), w.Code, w.Name)
			return nil
		})
	})
}

func (c *cli) readmitCommand() *cobra.Command {
	var r api.Readmit
	var yes bool
	cmd := &cobra.Command{
		Use:   "readmit NODE",
		Short: "Let a reimaged host have its name back",
		Long: "Let one host enrol under the node's name, with the join token, for a limited time. An operation then gives\n" +
			"its new agent the node's attributes, sub-cluster and role, and a cordon follows it.",
		Example: "  attrctl node readmit node7\n  attrctl node readmit node7 --revoke --for 24h",
		Args:    cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&r.For, "for", "", "the `duration` that the host has to enrol (default 1h)")
	flags.BoolVar(&r.Revoke, "revoke", false, "end the node's present credential now, even if it is connected")
	flags.StringVar((*string)(&r.Tasks), "tasks", "", "the `policy` for tasks that reach the new agent first: wait (default), keep, move or evict")
	flags.StringVar(&r.Deadline, "deadline", "", "give up if those tasks take longer than this `duration` (default 30m)")
	flags.StringVar(&r.Reason, "reason", "", "why, for the record")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask before --tasks evict")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		if r.Tasks == change.Evict && !yes {
			if err := c.goAhead(ctx, "may end every task that reaches the node's new agent before it is restored"); err != nil {
				return err
			}
		}
		readmission, err := api.Do[api.Readmission](ctx, client, http.MethodPost, "/v1/nodes/"+url.PathEscape(args[0])+"/readmit", r)
		return show(c, readmission, err, func(r api.Readmission) error {
			display.Line(c.out, "%s may enrol again until %s. `attrctl op list` will then show it being restored.", r.Node, stamp(r.Until))
			display.Line(c.out, "Sizes and disks that were set through attrctl are not restored; `attrctl op show` on that operation will list any.")
			return nil
		})
	})
}
