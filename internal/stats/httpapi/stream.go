package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/attrctl/attrctl/internal/stats/replicas"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

const (
	streamPage = 1000
	keepAlive  = 15 * time.Second
	// A client that does not read is dropped. It loses nothing: it can resume.
	writeTimeout = time.Minute
)

type streamInput struct {
	Selection
	After       string `query:"after" doc:"A record's id, or 0 for the oldest record."`
	LastEventID string `header:"Last-Event-ID" doc:"Takes the place of after."`
}

func (r Routes) reader(ctx context.Context, in *streamInput) (*replicas.Reader, error) {
	f, err := in.Filter()
	if err != nil {
		return nil, huma.Error400BadRequest(err.Error())
	}
	var reader *replicas.Reader
	histories := r.Histories.As(in.Authorization)
	if after := cmp.Or(in.LastEventID, in.After); after == "" && in.Since == "" {
		reader, err = histories.ReadFromNow(ctx, f)
	} else {
		reader, err = histories.ReadAfter(f, after)
	}
	return reader, problem(err)
}

func (r Routes) stream(ctx context.Context, in *streamInput) (*huma.StreamResponse, error) {
	reader, err := r.reader(ctx, in)
	if err != nil {
		return nil, err
	}
	// The first page is read now, while a bad cursor can still be an error status.
	arrived := reader.Own.Arrived()
	page, err := reader.Next(ctx, streamPage)
	if err != nil {
		return nil, problem(err)
	}
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		hc.SetHeader("Content-Type", "text/event-stream")
		hc.SetHeader("Cache-Control", "no-store")
		hc.SetHeader("X-Accel-Buffering", "no")
		_, w := humago.Unwrap(hc)
		ticker := time.NewTicker(keepAlive)
		defer ticker.Stop()
		for speak := true; err == nil; {
			if (speak || len(page.Records) > 0 || page.Missed > 0 || page.Missing != nil) && send(w, page) != nil {
				return
			}
			if speak = false; !page.More {
				select {
				case <-arrived:
				case <-ticker.C:
					speak = true
					reader.AskAgain()
				case <-ctx.Done():
					return
				}
			}
			arrived = reader.Own.Arrived()
			page, err = reader.Next(ctx, streamPage)
		}
	}}, nil
}

// send writes a page's events. A page with no records gives only an id, so that
// a client that has yet to see a record can resume too.
func send(w http.ResponseWriter, page replicas.Page) error {
	control, out := http.NewResponseController(w), bufio.NewWriterSize(w, 32<<10)
	if err := control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	if page.Missed > 0 {
		fmt.Fprintf(out, "event: gap\ndata: {\"missed\":%d}\n\n", page.Missed)
	}
	if page.Missing != nil {
		data, err := wire.JSONLine(map[string][]replicas.Missing{"missing": page.Missing})
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "event: missing\ndata: %s\n", data)
	}
	for _, record := range page.Records {
		data, err := wire.JSONLine(record)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "id: %s\ndata: %s\n", record.ID, data)
	}
	if len(page.Records) == 0 {
		fmt.Fprintf(out, "id: %s\n\n", page.Cursor)
	}
	return errors.Join(out.Flush(), control.Flush())
}
