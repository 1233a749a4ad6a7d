package main

import (
	"net/url"

	"github.com/spf13/cobra"
)

func (c *cli) statsCommand() *cobra.Command {
	var follow, problems bool
	var format string
	filters := map[string]*string{}
	cmd := &cobra.Command{
		Use:   "stats [TASK]",
		Short: "Show the figures that jobs wrote",
		Long: "Show the records from jobs' stats files, oldest first. TASK is a task's ID.\n" +
			"IDs repeat between frameworks (Spark's are 0, 1, 2), so give --framework too.",
		Example: "  attrctl stats --since 5m --follow\n  attrctl stats 0 --framework etl-nightly -o csv > run.csv\n  attrctl stats --problems",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			printer, err := newStatsPrinter(c.out, format)
			if err != nil {
				return err
			}
			client, err := c.client()
			if err != nil {
				return err
			}
			query := url.Values{"task": args}
			for name, value := range filters {
				if *value != "" {
					query.Set(name, *value)
				}
			}
			switch r := (statsReader{c, client, query, printer}); {
			case problems:
				return r.problems(cmd.Context())
			case follow:
				return r.follow(cmd.Context())
			default:
				return r.list(cmd.Context())
			}
		},
	}
	f := cmd.Flags()
	for name, usage := range map[string]string{
		"framework":  "only tasks of the framework with this `name` or ID",
		"name":       "only tasks with this `name`",
		"node":       "only records from this `node`",
		"subcluster": "only records from nodes that were in this `sub-cluster`",
		"since":      "only records from this `time` on: 15m, 48h or 2026-03-04T10:00:00Z",
	} {
		filters[name] = f.String(name, "", usage)
	}
	f.BoolVarP(&follow, "follow", "f", false, "go on to print new records as they arrive")
	f.BoolVar(&problems, "problems", false, "show what was dropped or is in doubt, by file and reason")
	f.StringVarP(&format, "output", "o", "table", "output `format`: table, json (an object a line) or csv (a value a row)")
	cmd.MarkFlagsMutuallyExclusive("follow", "problems")
	return cmd
}
