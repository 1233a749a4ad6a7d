// Package httpapi is the HTTP side of stats on the server: the route that
// nodes send to, queries, the event stream, problems, and the latest values for
// Prometheus. Authentication is the server's own middleware.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// Routes serves a history.
type Routes struct {
	DB *db.DB
	// Node gives the name of the node that a request was authenticated as, or "".
	Node func(context.Context) string
	// Subcluster gives the sub-cluster that a node is in, or "".
	Subcluster func(node string) string
	// ForNodes is the metadata of the route that nodes send to.
	ForNodes map[string]any
}

// Register adds the routes to api.
func (r Routes) Register(api huma.API) {
	tags := []string{"stats"}
	huma.Register(api, huma.Operation{
		Metadata:    r.ForNodes,
		OperationID: "send-stats", Tags: tags, Method: http.MethodPost, Path: wire.Path, Summary: "Store a node's batches of stats",
		Description:  "For nodeagent. Answers once they are on disk. A batch that is sent again is stored once.",
		MaxBodyBytes: wire.MaxRequest, BodyReadTimeout: time.Minute, DefaultStatus: http.StatusNoContent,
	}, r.ingest)
	huma.Register(api, huma.Operation{
		OperationID: "list-stats", Tags: tags, Method: http.MethodGet, Path: "/v1/stats", Summary: "List stats records, oldest first",
	}, r.list)
	huma.Register(api, huma.Operation{
		OperationID: "list-stats-problems", Tags: tags, Method: http.MethodGet, Path: "/v1/stats/problems",
		Summary: "Count what was dropped or is in doubt, by file and reason",
	}, r.problems)
	huma.Register(api, huma.Operation{
		OperationID: "stream-stats", Tags: tags, Method: http.MethodGet, Path: "/v1/stats/stream", Summary: "Stream stats records as they arrive",
		Description: "Server-sent events, each with a record as its data. Starts from now unless Last-Event-ID, after or since is given. " +
			`An event named gap, with {"missed": N}, says that retention removed records before they were sent.`,
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{
			"text/event-stream": {Schema: &huma.Schema{Type: huma.TypeString}},
		}}},
	}, r.stream)
}

type ingestInput struct {
	RawBody []byte `contentType:"application/octet-stream"`
}

func (r Routes) ingest(ctx context.Context, in *ingestInput) (*struct{}, error) {
	node := r.Node(ctx)
	if node == "" {
		return nil, huma.Error403Forbidden("only a node's own token may send stats")
	}
	return nil, problem(r.DB.Ingest(node, r.Subcluster(node), in.RawBody))
}

// problem gives an error the status that says whose fault it is.
func problem(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, wire.ErrDamaged), errors.Is(err, wire.ErrNewer), errors.Is(err, db.ErrCursor):
		return huma.Error400BadRequest(err.Error())
	}
	return huma.Error500InternalServerError("stats history: " + err.Error())
}

// Selection is the query parameters that all reading routes share.
type Selection struct {
	Task       string `query:"task" doc:"A task's ID. IDs repeat between frameworks."`
	Framework  string `query:"framework" doc:"A framework's name or ID."`
	Name       string `query:"name" doc:"A task's name."`
	Node       string `query:"node"`
	Subcluster string `query:"subcluster"`
	File       string `query:"file" doc:"A path within the sandbox, or a full path on the host."`
	Since      string `query:"since" doc:"A time in RFC 3339, or how long ago, such as 15m."`
}

func (s Selection) filter() (db.Filter, error) {
	f := db.Filter{Task: s.Task, Framework: s.Framework, TaskName: s.Name, Node: s.Node, Subcluster: s.Subcluster, File: s.File}
	if ago, err := time.ParseDuration(s.Since); err == nil && ago >= 0 {
		f.Since = time.Now().Add(-ago)
	} else if f.Since, err = time.Parse(time.RFC3339, s.Since); err != nil && s.Since != "" {
		return f, huma.Error400BadRequest(fmt.Sprintf("since %.40q must be a duration such as 15m or 48h, or a time such as 2026-03-04T10:00:00Z", s.Since))
	}
	return f, nil
}

const maxPage = 10000

type listInput struct {
	Selection
	After string `query:"after" doc:"The next of an earlier page, or a record's id."`
	Limit int    `query:"limit" minimum:"1" default:"1000" doc:"A page never has more than 10000 records."`
}

// StatsPage is the answer to a query.
type StatsPage struct {
	Records []db.Record `json:"records" nullable:"false"`
	Next    string      `json:"next" doc:"Pass as after to get the next page. Empty on the last."`
	Missed  uint64      `json:"missed,omitempty" doc:"Records following after, matching or not, that retention has removed."`
}

type listOutput struct{ Body StatsPage }

func (r Routes) list(ctx context.Context, in *listInput) (*listOutput, error) {
	f, err := in.filter()
	if err != nil {
		return nil, err
	}
	page, err := r.DB.Query(ctx, f, in.After, min(in.Limit, maxPage))
	if err != nil {
		return nil, problem(err)
	}
	out := &listOutput{StatsPage{Records: page.Records, Missed: page.Missed}}
	if page.More {
		out.Body.Next = page.Cursor
	}
	return out, nil
}

// StatsProblems lists problems, the most recent first.
type StatsProblems struct {
	Problems []db.Problem `json:"problems" nullable:"false"`
}

type problemsOutput struct{ Body StatsProblems }

func (r Routes) problems(_ context.Context, in *Selection) (*problemsOutput, error) {
	f, err := in.filter()
	if err != nil {
		return nil, err
	}
	problems, err := r.DB.Problems(f)
	return &problemsOutput{StatsProblems{problems}}, problem(err)
}
