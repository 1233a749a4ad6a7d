package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/attrctl/attrctl/internal/api"
)

func (s *Server) eventRoutes(routes huma.API) {
	schema := routes.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[api.Event](), true, "")
	route(routes, huma.Operation{
		Method: http.MethodGet, Path: "/v1/events", OperationID: "stream-events", Summary: "Stream what operations do, as server-sent events",
		Responses: map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{"text/event-stream": {Schema: schema}}}},
	}, func(_ context.Context, in *struct {
		LastID int64 `header:"Last-Event-ID" doc:"Resume after this event."`
		After  int64 `query:"after" doc:"The same, for clients that cannot set the header."`
	}) (*huma.StreamResponse, error) {
		after := cmp.Or(in.LastID, in.After, s.plane.Query.Revision())
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			_, w := humago.Unwrap(ctx)
			s.streamEvents(ctx.Context(), w, after)
		}}, nil
	})
}

func (s *Server) streamEvents(ctx context.Context, w http.ResponseWriter, after int64) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	for ctx.Err() == nil {
		// A client that does not read is dropped, and can resume.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(api.PollPeriod + time.Minute)) // the write fails too
		// The comment keeps proxies from closing a quiet stream.
		if _, err := fmt.Fprint(w, ":\n\n"); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		wait, cancel := context.WithTimeout(ctx, api.PollPeriod)
		events := s.plane.Query.Events(wait, after)
		cancel()
		for _, ev := range events {
			data, err := json.Marshal(ev)
			if err != nil {
				return
			}
			fmt.Fprintf(w, "id: %d\ndata: %s\n\n", ev.ID, data)
			after = ev.ID
		}
	}
}
