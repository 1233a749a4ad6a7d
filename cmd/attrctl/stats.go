package main

import (
	"net/url"
	"time"

	"github.com/spf13/cobra"
)

func (c *cli) statsCommand() *cobra.Command {
	var follow, problems, last bool
	var format string
	filters := map[string]*string{}
	cmd := &cobra.Command{
		Use:   "stats [TASK]",
		Short: "Show the figures that jobs wrote",
		Long: "Show the records from jobs' stats files, oldest first. TASK is a task's ID.\n" +
			"IDs repeat between frameworks (Spark's are 0, 1, 2), so give --framework too.\n\n" +
			"A time is how long ago (15m, 1d), a date in UTC (2026-03-04), or a date and time (2026-03-04T10:00:00Z).",
		Example: "  attrctl stats --since 5m --follow\n  attrctl stats --job loader --since 7d --last\n" +
			"  attrctl stats 0 --framework etl-nightly -o csv > run.csv\n  attrctl stats --problems",
		Args: cobra.MaximumNArgs(1),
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
			switch r := (statsReader{c, client, query, printer, map[string]bool{}, time.Now()}); {
			case problems:
				return r.problems(cmd.Context())
			case last:
				return r.last(cmd.Context())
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
		"job":        "only tasks of the job with this `name`: a Spark application's, a pod's, or else its tasks'",
		"name":       "only tasks with this `name`",
		"node":       "only records from this `node`",
		"subcluster": "only tasks that ran in this `sub-cluster`",
		"since":      "only records from this `time` on",
		"until":      "only records up to this `time`",
	} {
		filters[name] = f.String(name, "", usage)
	}
	f.BoolVarP(&follow, "follow", "f", false, "go on to print new records as they arrive")
	f.BoolVar(&last, "last", false, "show each task's last values, its labels, and how it ended")
	f.BoolVar(&problems, "problems", false, "show what was dropped or is in doubt, by file and reason")
	f.StringVarP(&format, "output", "o", "table", "output `format`: table, json (an object a line) or csv (a value a row)")
	cmd.MarkFlagsMutuallyExclusive("follow", "last", "problems")
	cmd.MarkFlagsMutuallyExclusive("follow", "until")
	return cmd
}
