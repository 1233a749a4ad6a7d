package server

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/rollout"
)

func TestTheViewerTokenMayOnlyRead(t *testing.T) {
	dir := t.TempDir()
	s := startServer(t, Config{DataDir: dir})
	token, err := os.ReadFile(TokenFile(dir, rollout.Viewer))
	must(t, err)
	parameter := regexp.MustCompile(`\{\w+\}`)
	for _, route := range append(s.documented(), "GET /metrics", "GET /v1/node/work", "POST /v1/node/join") {
		a := s.send(strings.TrimSpace(string(token)), parameter.ReplaceAllString(route, "x"), "{}")
		if !strings.HasPrefix(route, "GET ") || strings.Contains(route, "/v1/node/") {
			a.isProblem(http.StatusForbidden, "a token of kind viewer may not")
		} else if a.status == http.StatusUnauthorized || a.status == http.StatusForbidden || a.status >= 500 {
			t.Errorf("%s: %d", route, a.status)
		}
		_ = a.body.Close()
	}
}

func TestWhoamiNamesTheToken(t *testing.T) {
	s := startServer(t, Config{})
	if got := bodyOf[api.Caller](s.send(s.admin, "GET /v1/whoami", ""), http.StatusOK); got != (api.Caller{Name: "admin", Kind: "admin"}) {
		t.Errorf("whoami says %+v", got)
	}
}
