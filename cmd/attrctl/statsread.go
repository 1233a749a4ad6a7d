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

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/httpapi"
	"github.com/attrctl/attrctl/internal/stats/replicas"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

type statsReader struct {
	*cli
	client  *api.Client
	query   url.Values
	printer *statsPrinter
	named   map[string]bool // the replicas that have been warned of
	started time.Time
}

func (r statsReader) path(route, after string) string {
	query := maps.Clone(r.query)
	// "5m ago" must mean the same time on each page, and after an outage, or the records between would be skipped.
	for _, name := range []string{"since", "until"} {
		if ago, err := httpapi.ParseDuration(query.Get(name)); err == nil && ago >= 0 {
			query.Set(name, (ago + time.Since(r.started).Truncate(time.Millisecond)).String())
		}
	}
	query.Set("after", after)
	return route + "?" + query.Encode()
}

func (r statsReader) warnMissed(n uint64) {
	if n > 0 {
		display.Line(r.err, "Retention has removed %d records that arrived among these.", n)
	}
}

// warnMissing names each replica once.
func (r statsReader) warnMissing(missing []replicas.Missing) {
	for _, m := range missing {
		if !r.named[m.Replica] {
			display.Line(r.err, "Records may be missing: the replica at %s, which led until %s, does not answer (%s).", m.Replica, m.Until.Format(time.RFC3339), m.Error)
		}
		r.named[m.Replica] = true
	}
}

func (r statsReader) list(ctx context.Context) error {
	count, missed := 0, uint64(0)
	for after := db.Start; after != ""; {
		page, err := api.Get[httpapi.StatsPage](ctx, r.client, r.path("/v1/stats", after))
		if err == nil {
			err = r.printer.records(page.Records)
		}
		if err != nil {
			return err
		}
		r.warnMissing(page.Missing)
		after, count, missed = page.Next, count+len(page.Records), missed+page.Missed
	}
	r.warnMissed(missed)
	return r.explain(ctx, count)
}

func (r statsReader) last(ctx context.Context) error {
	page, err := api.Get[httpapi.StatsPage](ctx, r.client, "/v1/stats?last=true&"+r.query.Encode())
	if err == nil {
		err = r.printer.runs(page.Records)
	}
	if err != nil {
		return err
	}
	if r.warnMissing(page.Missing); page.Partial {
		display.Line(r.err, "These are the latest 1000 tasks at most, and 1000 values of each. Use --job or --until to see other tasks.")
	}
	if page.Cut {
		display.Line(r.err, "Only the newest records were read, so a value that was written only before them is missing. Name one task, or use --until.")
	}
	return r.explain(ctx, len(page.Records))
}

// explain says what else there is to know after some records have been printed.
func (r statsReader) explain(ctx context.Context, printed int) error {
	if printed == 0 {
		display.Line(r.err, "No records match. Nodes read the files that `stats` in nodeagent.yaml, or a task's stats.path label, names.")
	}
	problems, err := r.getProblems(ctx)
	if len(problems) > 0 {
		display.Line(r.err, "Some data was dropped or is in doubt; use --problems to see why.")
	}
	return err
}

func (r statsReader) getProblems(ctx context.Context) ([]db.Problem, error) {
	list, err := api.Get[httpapi.StatsProblems](ctx, r.client, "/v1/stats/problems?"+r.query.Encode())
	r.warnMissing(list.Missing)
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
	for after, reached := db.Start, false; ctx.Err() == nil; {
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
		backoff.Sleep(ctx, 500*time.Millisecond, nil)
	}
	return nil
}

// printEvents prints a stream until it breaks, and returns where to resume.
func (r statsReader) printEvents(events io.Reader, after string) (string, error) {
	var pending []db.Record
	for in := bufio.NewReaderSize(events, 64<<10); ; {
		line, broken := in.ReadBytes('\n')
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok && broken == nil {
			var event struct {
				db.Record
				Missed  uint64             `json:"missed"`
				Missing []replicas.Missing `json:"missing"`
			}
			if err := json.Unmarshal(data, &event); err != nil {
				return after, fmt.Errorf("read attrctl's answer: %w", err)
			}
			r.warnMissing(event.Missing)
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
