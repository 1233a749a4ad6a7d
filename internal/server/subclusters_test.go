package server

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
)

func TestWhatAGetGivesCanBePutBack(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	const definition = `{"max": 3, "role": "q", "labels": {"owner": "alice"}}`
	bodyOf[api.Operation](s.send(s.admin, "PUT /v1/subclusters/q", definition, "If-None-Match", "*"), http.StatusAccepted)
	read := s.send(s.admin, "GET /v1/subclusters/q", "")
	body := string(bodyOf[json.RawMessage](read, http.StatusOK))
	op := bodyOf[api.Operation](s.send(s.admin, "PUT /v1/subclusters/q", body, "If-Match", read.header.Get("ETag")), http.StatusAccepted)
	if len(op.Definitions) > 0 {
		t.Errorf("that changed %q", op.Definitions)
	}
	s.send(s.admin, "PUT /v1/subclusters/other", body).isProblem(http.StatusUnprocessableEntity, `the body is that of "q"`)
	s.send(s.admin, "PUT /v1/subclusters/q", `{"max": 3, "rol": "q"}`).isProblem(http.StatusUnprocessableEntity, "rol")
}

func TestSubclustersAreListedByTheirLabels(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	bodyOf[api.Operation](s.send(s.admin, "POST /v1/subclusters", `{"subclusters": {
		"a": {"size": 0, "labels": {"user": "007", "tier": "x,y"}}, "b": {"size": 0, "labels": {"user": "7"}}, "c": {"size": 0}}}`), http.StatusAccepted)
	for query, want := range map[string]string{
		"": "abc", "label=user": "ab", "label=user%3D7": "b", "label=user&label=tier%3Dx,y": "a", "label=user%3D": "",
	} {
		got := ""
		for _, c := range bodyOf[api.SubclusterList](s.send(s.admin, "GET /v1/subclusters?"+query, ""), http.StatusOK).Subclusters {
			got += c.Name
		}
		if got != want {
			t.Errorf("%s lists %q, want %q", query, got, want)
		}
	}
	s.send(s.admin, "PUT /v1/subclusters/d", `{"size": 0, "labels": {"a=b": "c"}}`).isProblem(http.StatusUnprocessableEntity, `label "a=b"`)
}

func TestAViewerMayOnlyMakeADryRun(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	viewer := s.createToken(`{"name": "v", "kind": "viewer"}`)
	if op := bodyOf[api.Operation](s.send(viewer, "PUT /v1/subclusters/a?dry_run=true", `{"size": 0}`), http.StatusOK); len(op.Definitions) != 1 {
		t.Errorf("the plan is %+v", op)
	}
	s.send(viewer, "PUT /v1/subclusters/a?dry_run=false", `{"size": 0}`).isProblem(http.StatusForbidden, "viewer may not")
	s.send(viewer, "POST /v1/operations/op-1/amend?dry_run=true", `{"tasks": "evict"}`).isProblem(http.StatusNotFound, "op-1")
	s.send(viewer, "POST /v1/operations/op-1/cancel?dry_run=true", `{}`).isProblem(http.StatusForbidden, "viewer may not")
	s.send(viewer, "PUT /v1/freeze?dry_run=true", `{"frozen": true}`).isProblem(http.StatusForbidden, "viewer may not")
	s.send(viewer, "GET /v1/subclusters/a", "").isProblem(http.StatusNotFound, "no sub-cluster")
}

func TestEachKindOfProblemHasItsType(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	platform := s.createToken(`{"name": "p", "kind": "automation", "prefix": "q", "max_nodes": 1, "max_weight": 2, "max_quota": {"cpus": 8}}`)
	bodyOf[api.Operation](s.send(platform, "PUT /v1/subclusters/q", `{"size": 0, "weight": 2}`), http.StatusAccepted)
	for want, a := range map[string]answer{
		"unauthenticated": s.send("", "GET /v1/nodes", ""),
		"not-found":       s.send(platform, "GET /v1/nothing", ""),
		"invalid":         s.send(platform, "PUT /v1/subclusters/q", `{"size": "x"}`),
		"forbidden":       s.send(platform, "PUT /v1/subclusters/other", `{"size": 0}`),
		"token-limit":     s.send(platform, "PUT /v1/subclusters/q", `{"size": 2}`),
		"exists":          s.send(platform, "PUT /v1/subclusters/q", `{"size": 1}`, "If-None-Match", "*"),
		"stale":           s.send(platform, "PUT /v1/subclusters/q", `{"size": 1}`, "If-Match", `"0-0"`),
		"conflict":        s.send(platform, "POST /v1/subclusters/q/demand", `{}`),
	} {
		if p := bodyOf[api.Problem](a, a.status); strings.TrimPrefix(p.Type, "urn:attrctl:problem:") != want {
			t.Errorf("%s: got %+v, want the type %s", a.what, p, want)
		}
	}
}
