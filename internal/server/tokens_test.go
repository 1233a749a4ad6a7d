package server

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

func (s *testServer) createToken(request string) string {
	s.t.Helper()
	return bodyOf[api.Token](s.send(s.admin, "POST /v1/tokens", request), http.StatusCreated).Secret
}

func (s *testServer) revoke(name string) {
	s.t.Helper()
	if a := s.send(s.admin, "DELETE /v1/tokens/"+name, ""); a.status != http.StatusNoContent {
		s.t.Fatalf("revoking %s: %d", name, a.status)
	}
}

func (a answer) text() string {
	a.t.Helper()
	text, err := io.ReadAll(a.body)
	must(a.t, err)
	return string(text)
}

func TestTokenIsShownOnceAndKeepsItsScopeOverARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startServer(t, Config{DataDir: dir})
	secret := s.createToken(`{"name": "ci", "kind": "automation", "prefix": "team-a", "max_nodes": 3}`)
	if list := s.send(s.admin, "GET /v1/tokens", "").text(); !strings.Contains(list, `"ci"`) || strings.Contains(list, secret) || strings.Contains(list, api.HashToken(secret)) {
		t.Errorf("the list is %s", list)
	}
	s.stop()
	db, err := os.ReadFile(filepath.Join(dir, "attrctl.db"))
	if must(t, err); bytes.Contains(db, []byte(secret)) {
		t.Error("the store has the secret")
	}
	want := api.Caller{Name: "ci", Kind: "automation", Scope: api.Scope{Prefix: "team-a", MaxNodes: 3}}
	if got := bodyOf[api.Caller](startServer(t, Config{DataDir: dir}).send(secret, "GET /v1/whoami", ""), http.StatusOK); got != want {
		t.Errorf("whoami says %+v", got)
	}
}

func TestBadTokenRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	for request, want := range map[string]string{
		`{"name": "node:node1", "kind": "admin"}`:                           "a token's name",
		`{"name": "attrctl", "kind": "admin"}`:                              "mislead",
		`{"name": "admin", "kind": "viewer"}`:                               "mislead",
		`{"name": "n", "kind": "node"}`:                                     "kind",
		`{"name": "n", "kind": "admin", "prefix": "team-a"}`:                "only an automation token",
		`{"name": "n", "kind": "automation", "max_nodes": 1}`:               "needs a prefix",
		`{"name": "n", "kind": "automation", "prefix": "*", "max_nodes":1}`: "needs a prefix",
		`{"name": "n", "kind": "automation", "prefix": "a"}`:                "needs a number of nodes",
	} {
		s.send(s.admin, "POST /v1/tokens", request).isProblem(http.StatusUnprocessableEntity, want)
	}
	s.send(s.admin, "POST /v1/tokens", `{"name": "join", "kind": "join"}`).isProblem(http.StatusConflict, "there is a token called join")
	if text := s.send(s.admin, "DELETE /v1/tokens/"+s.join, "").text(); !strings.Contains(text, "no token has that name") || strings.Contains(text, s.join) {
		t.Errorf("a secret given for a name: %s", text)
	}
}

func TestRevocationEndsOpenStreams(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	token := s.createToken(`{"name": "v", "kind": "viewer"}`)
	streams := []answer{s.send(token, "GET /v1/events", ""), s.send(token, "GET /v1/stats/stream", "")}
	s.revoke("v")
	for _, stream := range streams {
		if stream.text(); stream.status != http.StatusOK { // it returns at the stream's end
			t.Errorf("%s: %d", stream.what, stream.status)
		}
	}
	if s.createToken(`{"name": "v", "kind": "viewer"}`); s.send(token, "GET /v1/nodes", "").status != http.StatusUnauthorized {
		t.Error("a new token of the same name has revived the old one")
	}
}

func TestRevokedFirstTokensStayRevokedAndTheLastAdminStays(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startServer(t, Config{DataDir: dir})
	s.send(s.admin, "DELETE /v1/tokens/admin", "").isProblem(http.StatusConflict, "last admin token")
	alice := s.createToken(`{"name": "alice", "kind": "admin"}`)
	for _, kind := range []auth.Kind{auth.Viewer, auth.Joiner, auth.Admin} {
		s.revoke(string(kind))
	}
	s.stop()
	s = startServer(t, Config{DataDir: dir})
	if list := bodyOf[api.TokenList](s.send(alice, "GET /v1/tokens", ""), http.StatusOK); len(list.Tokens) != 1 {
		t.Errorf("after a restart there are %+v", list)
	}
	s.send(s.admin, "GET /v1/nodes", "").isProblem(http.StatusUnauthorized, "token")
}

func TestRecoveryNeedsTheDataDirectoryAndWorksOnce(t *testing.T) {
	t.Parallel()
	dir, proof := t.TempDir(), strings.Repeat("p", 26)
	s := startServer(t, Config{DataDir: dir})
	ask := func(proof string) answer {
		return s.send("", "POST /v1/recovery", `{"name": "alice", "proof": "`+proof+`"}`)
	}
	ask(proof).isProblem(http.StatusUnauthorized, "data directory")
	must(t, os.WriteFile(RecoveryFile(dir), []byte(api.HashToken(proof)), 0o600))
	ask(api.HashToken(proof)).isProblem(http.StatusUnauthorized, "data directory")
	token := bodyOf[api.Token](ask(proof), http.StatusCreated)
	bodyOf[api.TokenList](s.send(token.Secret, "GET /v1/tokens", ""), http.StatusOK)
	ask(proof).isProblem(http.StatusUnauthorized, "data directory")
}
