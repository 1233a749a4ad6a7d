package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/words"
)

// shownOfKind keeps the status to one screen, however many nodes have the same trouble.
const shownOfKind = 3

func (c *cli) statusCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show all that needs attention, worst first",
		Long:    "Show all that needs attention, worst first, each with its cause and the command to run next. It exits 1 if there is any.",
		Example: "  attrctl status\n  attrctl status -o json",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&all, "all", false, fmt.Sprintf("show more than %d of each kind", shownOfKind))
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		status, err := api.Get[api.Status](ctx, client, "/v1/status")
		if err = show(c, status, err, func(s api.Status) error { c.showStatus(s, all); return nil }); err == nil && !status.OK {
			err = errors.New(words.Counted(len(status.Problems), "problem") + " found")
		}
		return err
	})
}

func (c *cli) showStatus(s api.Status, all bool) {
	display.Line(c.out, "%d of %s in service; %s of %s; %s; %s under way.", s.InService, words.Counted(s.Nodes, "node"),
		words.Counted(s.Tasks, "task"), words.Counted(s.Frameworks, "framework"),
		words.Counted(s.Subclusters, "sub-cluster"), words.Counted(s.Operations, "operation"))
	if s.OK {
		display.Line(c.out, "Nothing needs attention.")
	}
	for items := slices.Concat(s.Problems, s.Notes); len(items) > 0; {
		alike := slices.IndexFunc(items, func(item api.StatusItem) bool { return item.Kind != items[0].Kind })
		if alike < 0 {
			alike = len(items)
		}
		fmt.Fprintln(c.out)
		for i, item := range items[:alike] {
			if i == shownOfKind && !all {
				display.Line(c.out, "%9s and %d more like these; --all shows them", "", alike-i)
				break
			}
			display.Line(c.out, "%-9s %s: %s", item.Severity, item.Subject, item.Cause)
			display.Line(c.out, "%9s next: %s", "", item.Next)
		}
		items = items[alike:]
	}
}
