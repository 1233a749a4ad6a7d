package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/statsrelay"
)

func (c *cli) statsCommand() *cobra.Command {
	var opts statsrelay.Options
	parse := &cobra.Command{
		Use:   "parse FILE",
		Short: "Show the records that a stats file would give",
		Long: "Print the records that a finished stats file would give, as JSON, one a line. Nothing is sent.\n" +
			"Lines that would be left out, or are in doubt, are named on standard error, and the exit status is then 1.\n" +
			"Each flag is also a setting of a `stats` entry in the config file, and a task label: date_order, stats.date_order.",
		Example: "  nodeagent stats parse stats.jsonl\n  nodeagent stats parse report.csv --decimal comma --date-order dmy",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return c.parseStats(args[0], opts) },
	}
	f := parse.Flags()
	f.StringVar(&opts.Format, "format", "", "jsonl, json, csv, tsv, prom, influx or logfmt (default: told from the file)")
	f.StringVar(&opts.Delimiter, "delimiter", "", "the `character` between a table's cells, or tab")
	f.StringSliceVar(&opts.Columns, "columns", nil, "the `names` of the columns of a table with no header")
	f.StringVar(&opts.Decimal, "decimal", "", "the decimal `mark`: point or comma")
	f.StringVar(&opts.TimeKey, "time-key", "", "the `field` that holds the time, or none")
	f.StringVar(&opts.DateOrder, "date-order", "", "the `order` in dates such as 03/04/2026: dmy or mdy")
	f.StringVar(&opts.Timezone, "timezone", "", "the `zone` of times that name none, such as Local or Europe/Berlin (default UTC)")
	f.StringSliceVar(&opts.Keys, "keys", nil, "the `fields` that tell rows apart, or none (default: told from the file)")
	stats := &cobra.Command{
		Use: "stats", Short: "Check stats files", Example: "  nodeagent stats parse stats.jsonl", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	stats.AddCommand(parse)
	return stats
}

func (c *cli) parseStats(path string, opts statsrelay.Options) error {
	const shown = 20
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	problems := 0
	err = statsrelay.Parse(c.out, file, filepath.Base(path), opts, func(message string) {
		if problems++; problems <= shown {
			display.Line(c.err, "%s: %s", path, message)
		}
	})
	if err == nil && problems > 0 {
		err = fmt.Errorf("%s: problems found: %d", path, problems)
	}
	return err
}
