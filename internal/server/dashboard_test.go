package server

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

func TestTheDashboardsPageIsPublicAndItsDataIsForReaders(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startServer(t, Config{DataDir: dir})
	viewer, err := os.ReadFile(TokenFile(dir, auth.Viewer))
	must(t, err)
	if a := s.send("", "GET /", ""); a.status != http.StatusOK || !strings.Contains(a.header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		t.Errorf("the page: %d %v", a.status, a.header)
	}
	s.send("", "GET /assets/none.js", "").isProblem(http.StatusNotFound, "no route")
	op := bodyOf[api.Operation](s.send(s.admin, "PATCH /v1/nodes/node1", `{"attributes": {"a": "b"}}`), http.StatusAccepted)
	for _, path := range []string{"status", "work", "history/etl?window=15m", "fleet", "names", "operations", "operations/" + op.ID, "jobs?window=5m", "charts?window=5m"} {
		route := "GET /v1/dashboard/" + path
		s.send(nodeToken, route, "").isProblem(http.StatusForbidden, "may not")
		if a := s.send(strings.TrimSpace(string(viewer)), route, ""); a.status != http.StatusOK {
			t.Errorf("%s: %d", route, a.status)
		}
	}
	s.send(s.admin, "GET /v1/dashboard/fleet?selector=a+in+(", "").isProblem(http.StatusUnprocessableEntity, "selector")
	s.send(s.admin, "GET /v1/dashboard/charts?window=1s", "").isProblem(http.StatusUnprocessableEntity, "from 1m")
	s.send(s.admin, "GET /v1/dashboard/operations/none", "").isProblem(http.StatusNotFound, "no operation")
}

func TestAnotherSiteGetsNoLeaveAndNoTokenCountsOutsideItsHeader(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	for _, route := range []string{"GET /v1/dashboard/fleet", "POST /v1/nodes/node1/cordon", "OPTIONS /v1/nodes/node1/cordon"} {
		a := s.send("", route+"?token="+s.admin+"&access_token="+s.admin, "",
			"Origin", "http://other.test", "Cookie", "token="+s.admin, "Access-Control-Request-Method", "POST", "Content-Type", "text/plain")
		if a.status < 400 || a.header.Get("Access-Control-Allow-Origin")+a.header.Get("Set-Cookie") != "" {
			t.Errorf("%s: %d %v", route, a.status, a.header)
		}
	}
}

func TestTheDashboardGetsLongListsAPageAtATime(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	for i := range rowsPerPage {
		name := fmt.Sprintf("host%02d", i)
		enrol(t, s.Server, name, name)
	}
	for _, offset := range []string{"50", "9223372036854775807"} {
		if rows := bodyOf[api.Overview](s.send(s.admin, "GET /v1/dashboard/fleet?offset="+offset, ""), http.StatusOK).Rows; rows.Total != 51 || rows.Offset != 50 || rows.Items[0].Name != "node1" {
			t.Errorf("at %s: %+v", offset, rows)
		}
	}
	names := bodyOf[[]string](s.send(s.admin, "GET /v1/dashboard/names?free=1", ""), http.StatusOK)
	list := `["` + strings.Join(names, `", "`) + `"]`
	etag := bodyOf[string](s.send(s.admin, "POST /v1/dashboard/etag", list), http.StatusOK)
	op := bodyOf[api.Operation](s.send(s.admin, "POST /v1/operations", `{"attributes": {"a": "b"}, "nodes": `+list+`}`, "If-Match", etag), http.StatusAccepted)
	bodyOf[api.Operation](s.send(s.admin, "POST /v1/operations/"+op.ID+"/pause", "{}"), http.StatusOK)

	page := bodyOf[api.OperationPage](s.send(s.admin, "GET /v1/dashboard/operations/"+op.ID+"?offset=-1", ""), http.StatusOK)
	if page.Parts.Total != 51 || len(page.Parts.Items) != rowsPerPage || len(page.Nodes)+len(page.Request.Nodes) > 0 {
		t.Errorf("got %+v", page)
	}
	if got := bodyOf[[]string](s.send(s.admin, "GET /v1/dashboard/names?find=ST49&state=offline", ""), http.StatusOK); !slices.Equal(got, []string{"host49"}) {
		t.Errorf("found %q", got)
	}
}
