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
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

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
	for after := db.Start; after != ""; {
		page, err := api.Get[httpapi.StatsPage](ctx, r.client, r.path("/v1/stats", after))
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

func (r statsReader) getProblems(ctx context.Context) ([]db.Problem, error) {
	list, err := api.Get[httpapi.StatsProblems](ctx, r.client, "/v1/stats/problems?"+r.query.Encode())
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
