package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
)

// maxWait is the longest that a client may have a request held.
const maxWait = 10 * time.Minute

// Conditions are what every route that starts an operation takes.
type Conditions struct {
	DryRun  bool   `query:"dry_run" doc:"Answer 200 with each node's plan, and change nothing."`
	Plan    string `query:"plan" maxLength:"256" doc:"The digest of a dry run. The answer is 412 if other nodes or definitions would change now."`
	IfMatch string `header:"If-Match" doc:"The ETag of the node, or of the list of the nodes concerned."`
	Key     string `header:"Idempotency-Key" maxLength:"256" doc:"A repeat under the same key returns the first operation."`
}

func (c Conditions) submission(ctx context.Context) ops.Submission {
	return ops.Submission{By: caller(ctx), DryRun: c.DryRun, Plan: c.Plan, Key: c.Key, IfMatch: c.IfMatch}
}

// These are the inputs that several routes share.
type (
	named struct {
		Name string `path:"name" doc:"The name of the node, sub-cluster or token."`
	}
	namedBody[T any] struct {
		Name string `path:"name" doc:"The name of the node, sub-cluster or token."`
		Body T
	}
	bulkChange[T any] struct {
		Conditions
		Body T
	}
	namedChange[T any] struct {
		Name string `path:"name" doc:"The name of the node, sub-cluster or token."`
		Conditions
		Body T
	}
)

type accepted struct {
	Status   int
	Location string `header:"Location" doc:"The path of the operation. A dry run has none."`
	Body     api.Operation
}

// changeEndpoint is endpoint for a route that starts an operation.
func changeEndpoint(method, path, id, summary string, access map[string]any) huma.Operation {
	op := endpoint(method, path, id, summary, access)
	op.DefaultStatus = http.StatusAccepted
	return op
}

func accept(op api.Operation, err error) (*accepted, error) {
	if op.DryRun {
		return &accepted{Status: http.StatusOK, Body: op}, err
	}
	return &accepted{Status: http.StatusAccepted, Location: api.OperationPath(op.ID), Body: op}, err
}

func (s *Server) operationRoutes(routes huma.API) {
	orNode := allow(auth.Admin, auth.Automation, auth.Node)
	route(routes, changeEndpoint(http.MethodPost, "/v1/operations", "submit-operation", "Change nodes, by name or by selector", orNode),
		func(ctx context.Context, in *bulkChange[api.Request]) (*accepted, error) {
			return accept(s.plane.Ops.Submit(ctx, in.submission(ctx), in.Body))
		})

	route(routes, endpoint(http.MethodGet, "/v1/operations", "list-operations", "List operations, newest first", forReaders),
		s.listOperations)

	route(routes, endpoint(http.MethodGet, "/v1/operations/{id}", "get-operation", "Read an operation, or wait for it", allow(append(slices.Clone(readers), auth.Node)...)),
		s.getOperation)

	route(routes, changeEndpoint(http.MethodPost, "/v1/operations/{id}/undo", "undo-operation", "Start the operation that reverses a finished one", scoped),
		func(ctx context.Context, in *struct {
			ID string `path:"id" doc:"The operation's ID."`
			Conditions
			Body *api.Options
		}) (*accepted, error) {
			return accept(s.plane.Ops.Undo(ctx, in.submission(ctx), in.ID, orZero(in.Body)))
		})

	route(routes, endpoint(http.MethodPost, "/v1/operations/{id}/amend", "amend-operation", "Change the task policy, the deadline or the budget", scoped),
		func(ctx context.Context, in *struct {
			ID     string `path:"id" doc:"The operation's ID."`
			DryRun bool   `query:"dry_run" doc:"Answer with the plan of each node that is yet to be changed, and amend nothing."`
			Body   *api.ActionArgs
		}) (*reply[api.Operation], error) {
			if in.DryRun {
				return replyWith(s.plane.Ops.PlanAmend(ctx, caller(ctx), in.ID, orZero(in.Body)))
			}
			return replyWith(s.plane.Ops.Act(caller(ctx), in.ID, "amend", orZero(in.Body)))
		})

	for action, summary := range map[string]string{
		"pause":   "Start on no further node",
		"resume":  "Carry on after a pause",
		"cancel":  "Give up on every node whose agent has not been stopped yet",
		"retry":   "Try again the nodes that failed or were skipped",
		"skip":    "Carry on without some nodes",
		"release": "Take back the grant of a node that has vanished",
	} {
		route(routes, endpoint(http.MethodPost, "/v1/operations/{id}/"+action, action+"-operation", summary, scoped),
			func(ctx context.Context, in *struct {
				ID   string `path:"id" doc:"The operation's ID."`
				Body *api.ActionArgs
			}) (*reply[api.Operation], error) {
				return replyWith(s.plane.Ops.Act(caller(ctx), in.ID, action, orZero(in.Body)))
			})
	}

	route(routes, endpoint(http.MethodGet, "/v1/freeze", "get-freeze", "Read the fleet-wide freeze", forReaders),
		func(context.Context, *struct{}) (*reply[api.Freeze], error) {
			return replyWith(s.plane.Query.Freeze(), nil)
		})
	route(routes, endpoint(http.MethodPut, "/v1/freeze", "set-freeze", "Keep every operation from starting on further nodes, or let them", adminOnly),
		func(ctx context.Context, in *reply[api.Freeze]) (*reply[api.Freeze], error) {
			return replyWith(s.plane.Ops.SetFreeze(caller(ctx), in.Body))
		})
}

func (s *Server) listOperations(_ context.Context, in *struct {
	State api.State `query:"state" enum:"running,paused,succeeded,failed,cancelled" doc:"Only those in this state."`
	Node  string    `query:"node" doc:"Only those that touch this node."`
	By    string    `query:"by" doc:"Only those that this caller started, written as in their by."`
	Since string    `query:"since" example:"2h" doc:"Only those that had not finished by then: a time in RFC 3339, or how long ago."`
	Limit int       `query:"limit" default:"100" minimum:"1" maximum:"1000" doc:"The most to list."`
}) (*reply[api.OperationList], error) {
	filter := query.OperationFilter{State: in.State, Node: in.Node, By: in.By}
	if ago, err := time.ParseDuration(in.Since); err == nil && ago >= 0 {
		filter.Since = time.Now().Add(-ago)
	} else if filter.Since, err = time.Parse(time.RFC3339, in.Since); err != nil && in.Since != "" {
		const want = "want a duration such as 15m or 48h, or a time such as 2026-03-04T10:00:00Z"
		return nil, api.Errorf(http.StatusUnprocessableEntity, "since is %.40q; %s", in.Since, want)
	}
	return replyWith(api.OperationList{Operations: s.plane.Query.Operations(filter, in.Limit)}, nil)
}

func (s *Server) getOperation(ctx context.Context, in *struct {
	ID    string `path:"id" doc:"The operation's ID."`
	Wait  string `query:"wait" default:"0s" example:"30s" doc:"Hold the answer for up to this long, 10m at most, until the operation is no longer running."`
	After int64  `query:"after" minimum:"0" doc:"A revision. Answer at any news since then, and list only the nodes that it concerns."`
}) (*reply[api.Operation], error) {
	wait, err := time.ParseDuration(in.Wait)
	if err != nil || wait < 0 || wait > maxWait {
		return nil, api.Errorf(http.StatusUnprocessableEntity, "wait is %q; want a duration such as 30s, of %s at most", in.Wait, maxWait)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return replyWith(s.plane.Query.Operation(ctx, caller(ctx), in.ID, in.After))
}

func (s *Server) eventRoutes(routes huma.API) {
	schema := routes.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[api.Event](), true, "")
	route(routes, huma.Operation{
		Method: http.MethodGet, Path: "/v1/events", OperationID: "stream-events", Summary: "Stream what operations do, as server-sent events",
		Responses: map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{"text/event-stream": {Schema: schema}}}},
	}, func(_ context.Context, in *struct {
		LastID int64 `header:"Last-Event-ID" doc:"Resume after this event."`
		After  int64 `query:"after" doc:"The same, for clients that cannot set the header."`
		Last   int   `query:"last" minimum:"0" maximum:"10000" doc:"Unless resuming, begin with this many of the latest events."`
		Follow bool  `query:"follow" default:"true" doc:"If false, end the stream after the events that there are."`
	}) (*huma.StreamResponse, error) {
		after := cmp.Or(in.LastID, in.After, s.plane.Query.EventsBegin(in.Last))
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			_, w := humago.Unwrap(ctx)
			s.streamEvents(ctx.Context(), w, after, in.Follow)
		}}, nil
	})
}

func (s *Server) streamEvents(ctx context.Context, w http.ResponseWriter, after int64, follow bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	hold := api.PollPeriod
	if !follow {
		hold = 0
	}
	for more := true; more && ctx.Err() == nil; more = follow {
		// A client that does not read is dropped, and can resume.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(api.PollPeriod + time.Minute)) // the write fails too
		// The comment keeps proxies from closing a quiet stream.
		if _, err := fmt.Fprint(w, ":\n\n"); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		wait, cancel := context.WithTimeout(ctx, hold)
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
