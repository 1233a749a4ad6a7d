package server

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/query"
)

const (
	patchNode = "PATCH /v1/nodes/node1"
	rackB     = `{"attributes": {"rack": "b", "old": null}, "tasks": "keep"}`
)

func TestOpenAPIListsTheContract(t *testing.T) {
	routes := startServer(t, Config{}).documented()
	want := []string{
		"GET /healthz", "GET /v1/nodes", "GET /v1/nodes/{name}", "PATCH /v1/nodes/{name}", "POST /v1/operations", "GET /v1/operations",
		"GET /v1/operations/{id}", "GET /v1/events", "GET /v1/stats", "GET /v1/stats/stream", "PUT /v1/freeze",
	}
	for _, verb := range []string{"pause", "resume", "cancel", "undo", "retry", "skip", "amend", "release"} {
		want = append(want, "POST /v1/operations/{id}/"+verb)
	}
	for _, route := range want {
		if !slices.Contains(routes, route) {
			t.Errorf("%s is missing", route)
		}
	}
}

func TestBadRequestsGetProblemsAndStartNothing(t *testing.T) {
	s := startServer(t, Config{})
	for _, c := range []struct {
		route, body string
		status      int
		text        string
	}{
		{"GET /v1/nothing", "", 404, "/openapi.json"},
		{"PUT /v1/nodes/node1", rackB, 405, "PATCH"},
		{"GET /v1/nodes/node9", "", 404, `no node "node9"`},
		{"GET /v1/nodes?selector=a+in+(", "", 422, "selector"},
		{"GET /v1/operations/op-x", "", 404, "attrctl op list"},
		{"GET /v1/operations/op-x?wait=1h", "", 422, "10m"},
		{"GET /v1/operations?state=done", "", 422, "running"},
		{"POST /v1/operations/op-x/pause", "", 404, "no operation"},
		{"POST /v1/operations", rackB, 422, "nodes or a selector"},
		{"POST /v1/operations", `{"selector": "os=plan9", "role": "web"}`, 422, "no node matches"},
		{patchNode, "", 400, "body"},
		{patchNode, `{"attributes": `, 400, "JSON"},
		{patchNode, `{}`, 422, "changes nothing"},
		{patchNode, `{"labels": {"rack": "b"}}`, 422, "labels"},
		{patchNode, `{"attributes": {"rack": 5}}`, 422, "attributes.rack"},
		{patchNode, `{"attributes": {"rack": "-3"}}`, 422, "rack"},
		{patchNode, `{"role": "web", "tasks": "kill"}`, 422, "wait, keep, move, evict"},
		{patchNode, `{"role": "web", "deadline": "30"}`, 422, "such as 90s"},
		{patchNode, `{"role": "web", "max_unavailable": "0"}`, 422, "max_unavailable"},
		{patchNode + "?dry_run=maybe", rackB, 422, "dry_run"},
		{"GET /v1/operations?status=failed", "", 422, "status"},
		{"GET /v1/nodes?rack=a", "", 422, "rack"},
		{patchNode, `{"repair": true, "role": "web"}`, 422, "cannot be combined"},
		{patchNode + "?dryrun=true", rackB, 422, "dryrun"},
	} {
		t.Run(c.route, func(t *testing.T) {
			a := s.send(s.admin, c.route, c.body)
			a.t = t
			a.isProblem(c.status, c.text)
		})
	}
	huge := `{"reason": "` + strings.Repeat("x", maxBody) + `"}`
	s.send(s.admin, patchNode, huge).isProblem(http.StatusRequestEntityTooLarge, "")
	s.send(nodeToken, "POST /v1/node/report", huge).isProblem(http.StatusRequestEntityTooLarge, "4 MiB")
	s.send(nodeToken, "POST /v1/node/report", "{").isProblem(http.StatusBadRequest, "read request")
	if ops := s.plane.Query.Operations(query.OperationFilter{}, 10); len(ops) > 0 {
		t.Errorf("%+v", ops)
	}
}

func TestAChangeIsAcceptedAndADryRunIsNot(t *testing.T) {
	s := startServer(t, Config{})
	plan := bodyOf[api.Operation](s.send(s.admin, patchNode+"?dry_run=true", rackB), http.StatusOK)
	if !plan.DryRun || plan.ID != "" || len(plan.Nodes) != 1 || len(s.plane.Query.Operations(query.OperationFilter{}, 10)) > 0 {
		t.Errorf("the dry run gave %+v", plan)
	}

	a := s.send(s.admin, patchNode, rackB, "Content-Type", "application/merge-patch+json")
	op, path := bodyOf[api.Operation](a, http.StatusAccepted), a.header.Get("Location")
	if op.State != api.Running || op.Summary != "set old- rack=b" || path != api.OperationPath(op.ID) {
		t.Errorf("%+v at %s", op, path)
	}
	if op = bodyOf[api.Operation](s.send(s.admin, "GET "+path+"?wait=10ms", ""), http.StatusOK); op.State != api.Running {
		t.Errorf("a wait that ran out gave %+v", op)
	}
	s.send(s.admin, "POST "+path+"/cancel?dry_run=true", "").isProblem(http.StatusUnprocessableEntity, "dry_run")
	bodyOf[api.Operation](s.send(s.admin, "POST "+path+"/cancel", ""), http.StatusOK)
	if op = bodyOf[api.Operation](s.send(s.admin, "GET "+path+"?wait=5m", ""), http.StatusOK); op.State != api.Cancelled {
		t.Errorf("after a cancel: %+v", op)
	}
}

func TestARepeatUnderOneKeyGivesTheFirstOperationEvenAfterARestart(t *testing.T) {
	s := startServer(t, Config{})
	first := bodyOf[api.Operation](s.send(s.admin, patchNode, rackB, "Idempotency-Key", "k"), http.StatusAccepted)
	s.stop()
	s = startServer(t, Config{DataDir: s.config.DataDir})
	again := bodyOf[api.Operation](s.send(s.admin, patchNode, rackB, "Idempotency-Key", "k"), http.StatusAccepted)
	s.send(s.admin, patchNode, `{"role": "web"}`, "Idempotency-Key", "k").isProblem(http.StatusUnprocessableEntity, first.ID)
	others := bodyOf[api.Operation](s.send(nodeToken, "POST /v1/operations", `{"nodes": ["node1"], `+rackB[1:], "Idempotency-Key", "k"), http.StatusAccepted)
	if again.ID != first.ID || others.ID == first.ID {
		t.Errorf("%s, then %s, and for another caller %s", first.ID, again.ID, others.ID)
	}
}

func TestIfMatchLetsOnlyOneOfTwoWritersThrough(t *testing.T) {
	s := startServer(t, Config{})
	etag := s.send(s.admin, "GET /v1/nodes/node1", "").header.Get("ETag")
	s.send(s.admin, patchNode, rackB, "If-Match", `"1-1"`).isProblem(http.StatusPreconditionFailed, etag)
	op := bodyOf[api.Operation](s.send(s.admin, patchNode, rackB, "If-Match", etag), http.StatusAccepted)
	s.send(s.admin, patchNode, rackB, "If-Match", etag).isProblem(http.StatusPreconditionFailed, op.ID+" is about to change node1")

	bodyOf[struct{}](s.send(nodeToken, "POST /v1/node/report", `{"status": {}}`), http.StatusOK)
	var work api.Work
	for work.Grant == nil {
		work = bodyOf[api.Work](s.send(nodeToken, "GET /v1/node/work?after="+work.Revision, ""), http.StatusOK)
	}
	bodyOf[struct{}](s.send(nodeToken, "POST /v1/node/report", `{"result": {"id": "`+work.Grant.ID+`", "outcome": "applied"}}`), http.StatusOK)
	s.send(s.admin, patchNode, rackB, "If-Match", etag).isProblem(http.StatusPreconditionFailed, "have changed since")
	etag = s.send(s.admin, "GET /v1/nodes", "").header.Get("ETag")
	bodyOf[api.Operation](s.send(s.admin, "POST /v1/operations", `{"selector": "!gpu", "role": "web"}`, "If-Match", etag), http.StatusAccepted)
}

func TestEventsStreamAndResume(t *testing.T) {
	s := startServer(t, Config{})
	next := func(stream *bufio.Scanner) (ev api.Event) {
		for id := ""; stream.Scan(); {
			if field, value, _ := strings.Cut(stream.Text(), ": "); field == "id" {
				id = value
			} else if field == "data" {
				if must(t, json.Unmarshal([]byte(value), &ev)); fmt.Sprint(ev.ID) != id {
					t.Errorf("event %d has the ID %q", ev.ID, id)
				}
				return ev
			}
		}
		t.Fatalf("the stream ended: %v", stream.Err())
		return ev
	}
	live := s.send(s.admin, "GET /v1/events", "")
	bodyOf[api.Freeze](s.send(s.admin, "PUT /v1/freeze", `{"frozen": true, "reason": "two\n\nlines"}`), http.StatusOK)
	op := bodyOf[api.Operation](s.send(s.admin, patchNode, rackB), http.StatusAccepted)
	first := next(bufio.NewScanner(live.body))
	if first.Type != "freeze" || !strings.HasSuffix(first.Message, "two\n\nlines") || live.header.Get("Content-Type") != "text/event-stream" {
		t.Errorf("%+v as %s", first, live.header.Get("Content-Type"))
	}
	if ev := next(bufio.NewScanner(s.send(s.admin, "GET /v1/events", "", "Last-Event-ID", fmt.Sprint(first.ID)).body)); ev.Operation != op.ID {
		t.Errorf("resumed at %+v", ev)
	}
}
