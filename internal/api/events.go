package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// An EventQuery asks for the latest few events, and perhaps for those to come.
type EventQuery struct {
	Last   int
	Follow bool
}

// Events gives each event to use. Following ends only with ctx or an error, and rides out a restart of the server.
func (c *Client) Events(ctx context.Context, q EventQuery, use func(Event) error) error {
	var after int64
	for heard := (time.Time{}); ; backoff.Sleep(ctx, time.Second, nil) {
		body, err := c.Open(ctx, http.MethodGet, fmt.Sprintf("/v1/events?last=%d&follow=%t&after=%d", q.Last, q.Follow, after), nil, nil)
		if err == nil {
			var refused error
			err = readEvents(body, &after, func(ev Event) bool {
				refused = use(ev)
				return refused == nil
			})
			if heard = time.Now(); refused != nil {
				return refused
			}
		}
		if ctx.Err() != nil || !q.Follow || StatusOf(err)/100 == 4 || time.Since(heard) > serverPatience {
			return cmp.Or(ctx.Err(), err)
		}
	}
}

// readEvents reads a stream to its end, or until use returns false. It keeps the ID to resume from in after.
func readEvents(body io.ReadCloser, after *int64, use func(Event) bool) error {
	defer body.Close()
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, MaxBody)
	for lines.Scan() {
		data, ok := strings.CutPrefix(lines.Text(), "data: ")
		if !ok {
			continue
		}
		var ev Event
		if err := json.Unmarshal([]byte(data), &ev); err != nil {
			return fmt.Errorf("read an event: %w", err)
		}
		if *after = ev.ID; !use(ev) {
			return nil
		}
	}
	return lines.Err()
}
