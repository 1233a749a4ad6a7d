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
	"github.com/attrctl/attrctl/internal/stats/replicas"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// Routes stores stats in this server's history, and answers from all of them.
type Routes struct {
	Histories replicas.Histories
	// Sender gives the node that a request was authenticated as, which has no name if there is none.
	Sender func(context.Context) db.Sender
	// LiveTasks tells which last values are of tasks that run.
	LiveTasks func() db.LiveTasks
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
			`An event named gap, with {"missed": N}, says that retention removed records before they were sent. ` +
			`One named missing, with {"missing": [...]}, lists the replicas that did not answer.`,
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{
			"text/event-stream": {Schema: &huma.Schema{Type: huma.TypeString}},
		}}},
	}, r.stream)
}

type ingestInput struct {
	RawBody []byte `contentType:"application/octet-stream"`
}

func (r Routes) ingest(ctx context.Context, in *ingestInput) (*struct{}, error) {
	from := r.Sender(ctx)
	if from.Node == "" {
		return nil, huma.Error403Forbidden("only a node's own token may send stats")
	}
	return nil, problem(r.Histories.Own.Ingest(ctx, from, in.RawBody))
}

// problem gives an error the status that says whose fault it is.
func problem(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, wire.ErrDamaged), errors.Is(err, wire.ErrNewer), errors.Is(err, db.ErrCursor):
		return huma.Error400BadRequest(err.Error())
	case errors.Is(err, db.ErrNoRoom):
		return huma.NewError(http.StatusInsufficientStorage, err.Error())
	}
	return huma.Error500InternalServerError("stats history: " + err.Error())
}

// Selection is the query parameters that all reading routes share.
type Selection struct {
	Task       string `query:"task" doc:"A task's ID. IDs repeat between frameworks."`
	Framework  string `query:"framework" doc:"A framework's name or ID."`
	Job        string `query:"job" doc:"A job's name: a Spark application's, a pod's, or else its tasks'."`
	Name       string `query:"name" doc:"A task's name."`
	Node       string `query:"node" doc:"Only what comes from this node."`
	Subcluster string `query:"subcluster" doc:"Only what comes from this sub-cluster."`
	File       string `query:"file" doc:"A path within the sandbox, or a full path on the host."`
	Since      string `query:"since" doc:"How long ago, such as 15m or 1d; a date, which is in UTC; or a time in RFC 3339."`
	Until      string `query:"until" doc:"Written like since."`

	Authorization string `header:"Authorization" hidden:"true"`
}

// Filter checks the selection. Its error names the parameter at fault.
func (s Selection) Filter() (f db.Filter, err error) {
	f = db.Filter{Task: s.Task, Framework: s.Framework, Job: s.Job, TaskName: s.Name, Node: s.Node, Subcluster: s.Subcluster, File: s.File}
	now := time.Now()
	if f.Since, err = parseTime("since", s.Since, now); err != nil {
		return f, err
	}
	if f.Until, err = parseTime("until", s.Until, now); err == nil && !f.Until.IsZero() && f.Until.Before(f.Since) {
		err = fmt.Errorf("until, %s, is before since, %s", f.Until.Format(time.RFC3339), f.Since.Format(time.RFC3339))
	}
	return f, err
}

const maxPage = 10000

type listInput struct {
	Selection
	After string `query:"after" doc:"The next of an earlier page, or a record's id."`
	Limit int    `query:"limit" minimum:"1" default:"1000" doc:"A page never has more than 10000 records. With last, this counts tasks."`
	Last  bool   `query:"last" doc:"Give each task's last values, with its labels and how it ended, on one page."`
}

// StatsPage is the answer to a query.
type StatsPage struct {
	Records []db.Record        `json:"records" nullable:"false" doc:"One page of the records that match."`
	Next    string             `json:"next" doc:"Pass as after to get the next page. Empty on the last."`
	Missed  uint64             `json:"missed,omitempty" doc:"Records following after, matching or not, that retention has removed."`
	Partial bool               `json:"partial,omitempty" doc:"With last: there are more tasks than limit, or a task has too many series."`
	Cut     bool               `json:"cut,omitempty" doc:"With last: only the newest records were read, so a value that was written only before them is missing."`
	Missing []replicas.Missing `json:"missing,omitempty" doc:"The replicas that did not answer, whose records are left out."`
}

type listOutput struct{ Body StatsPage }

func (r Routes) list(ctx context.Context, in *listInput) (*listOutput, error) {
	f, err := in.Filter()
	if err != nil {
		return nil, huma.Error400BadRequest(err.Error())
	}
	histories, limit := r.Histories.As(in.Authorization), min(in.Limit, maxPage)
	if in.Last {
		if in.After != "" {
			return nil, huma.Error400BadRequest("last gives one page, so it takes no after")
		}
		runs, missing, err := histories.Runs(ctx, db.RunQuery{Filter: f, Limit: limit})
		r.LiveTasks().Mark(runs.Records)
		return &listOutput{StatsPage{Records: runs.Records, Partial: runs.Partial, Cut: runs.Cut, Missing: missing}}, problem(err)
	}
	reader, err := histories.ReadAfter(f, in.After)
	if err != nil {
		return nil, problem(err)
	}
	page, err := reader.Next(ctx, limit)
	out := &listOutput{StatsPage{Records: page.Records, Missed: page.Missed, Missing: page.Missing}}
	if page.More {
		out.Body.Next = page.Cursor
	}
	return out, problem(err)
}

// StatsProblems lists problems, the most recent first.
type StatsProblems struct {
	Problems []db.Problem       `json:"problems" nullable:"false" doc:"What was dropped, counted by origin and reason."`
	Missing  []replicas.Missing `json:"missing,omitempty" doc:"The replicas that did not answer, whose problems are left out."`
}

type problemsOutput struct{ Body StatsProblems }

func (r Routes) problems(ctx context.Context, in *Selection) (*problemsOutput, error) {
	f, err := in.Filter()
	if err != nil {
		return nil, huma.Error400BadRequest(err.Error())
	}
	problems, missing, err := r.Histories.As(in.Authorization).Problems(ctx, f)
	return &problemsOutput{StatsProblems{problems, missing}}, problem(err)
}
