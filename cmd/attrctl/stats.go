package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/display"
	"github.com/attrctl/attrctl/internal/server"
	"github.com/attrctl/attrctl/internal/statsapi"
	"github.com/attrctl/attrctl/internal/statsdb"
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

// statsFlags adds serve's flags for stats.
func statsFlags(cmd *cobra.Command, config *server.StatsConfig) {
	f := cmd.Flags()
	f.DurationVar(&config.MaxAge, "stats-max-age", statsdb.DefaultMaxAge, "how long stats records are kept")
	f.Int64Var(&config.MaxMB, "stats-max-mb", statsdb.DefaultMaxBytes>>20, "how many `MiB` stats records may take; the oldest go first")
	f.StringVar(&config.RemoteWrite, "stats-remote-write", "", "also send stats to this Prometheus remote write `URL`; @FILE reads the URL from a file")
}

type statsReader struct {
	*cli
	client  *api.Client
	query   url.Values
	printer *statsPrinter
}

func (r statsReader) path(route, after string) string {
	query := maps.Clone(r.query)
	query.Set("after", after)
	return route + "?" + query.Encode()
}

func (r statsReader) warnMissed(n uint64) {
	if n > 0 {
		display.Line(r.err, "Retention removed %d records before they could be shown.", n)
	}
}

func (r statsReader) list(ctx context.Context) error {
	count := 0
	for after := statsdb.Start; after != ""; {
		page, err := api.Get[statsapi.StatsPage](ctx, r.client, r.path("/v1/stats", after))
		if err == nil {
			err = r.printer.records(page.Records)
		}
		if err != nil {
			return err
		}
		r.warnMissed(page.Missed)
		after, count = page.Next, count+len(page.Records)
	}
	if count == 0 {
		display.Line(r.err, "No records match. Nodes read the files that `stats` in nodeagent.yaml, or a task's stats.path label, names.")
	}
	problems, err := r.getProblems(ctx)
	if len(problems) > 0 {
		display.Line(r.err, "Some data was dropped or is in doubt; add --problems to see why.")
	}
	return err
}

func (r statsReader) getProblems(ctx context.Context) ([]statsdb.Problem, error) {
	list, err := api.Get[statsapi.StatsProblems](ctx, r.client, "/v1/stats/problems?"+r.query.Encode())
	return list.Problems, err
}

func (r statsReader) problems(ctx context.Context) error {
	problems, err := r.getProblems(ctx)
	if err != nil {
		return err
	}
	return r.printer.problems(problems)
}

// follow prints until ctx ends. Once it has reached the server, it rides out restarts.
func (r statsReader) follow(ctx context.Context) error {
	for after, reached := statsdb.Start, false; ctx.Err() == nil; {
		events, err := r.client.Open(ctx, http.MethodGet, r.path("/v1/stats/stream", after), nil, nil)
		if err == nil {
			reached = true
			after, err = r.printEvents(events, after)
			if _ = events.Close(); err != nil {
				return err
			}
		} else if ctx.Err() == nil && (!reached || api.StatusOf(err)/100 == 4) {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
	return nil
}

// printEvents prints a stream until it breaks, and returns where to resume.
func (r statsReader) printEvents(events io.Reader, after string) (string, error) {
	var pending []statsdb.Record
	for in := bufio.NewReaderSize(events, 64<<10); ; {
		line, broken := in.ReadBytes('\n')
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok && broken == nil {
			var event struct {
				statsdb.Record
				Missed uint64 `json:"missed"`
			}
			if err := json.Unmarshal(data, &event); err != nil {
				return after, fmt.Errorf("read attrctl's answer: %w", err)
			}
			if r.warnMissed(event.Missed); event.ID != "" {
				pending, after = append(pending, event.Record), event.ID
			}
		}
		if broken != nil || in.Buffered() == 0 || len(pending) == 1000 {
			if err := r.printer.records(pending); err != nil || broken != nil {
				return after, err
			}
			pending = nil
		}
	}
}
