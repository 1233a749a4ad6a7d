package server

import (
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
)

const (
	anyone    = "none wrong revoked admin viewer automation join node"
	anyReader = "admin viewer automation"
	inScope   = "admin automation"
)

// access says which kinds of token each route takes.
var access = map[string]string{
	"GET /healthz":          anyone,
	"GET /openapi.json":     anyone,
	"GET /openapi.yaml":     anyone,
	"GET /openapi-3.0.json": anyone,
	"GET /openapi-3.0.yaml": anyone,
	"POST /v1/recovery":     anyone,
	"GET /metrics":          anyReader,
	"GET /v1/doctor":        "admin",
	"GET /v1/backup":        "admin",

	"GET /v1/whoami":           anyReader,
	"GET /v1/tokens":           "admin",
	"POST /v1/tokens":          "admin",
	"DELETE /v1/tokens/{name}": "admin",

	"GET /v1/nodes":                  anyReader,
	"GET /v1/nodes/{name}":           anyReader,
	"PATCH /v1/nodes/{name}":         inScope,
	"DELETE /v1/nodes/{name}":        "admin",
	"POST /v1/nodes/{name}/approve":  "admin",
	"POST /v1/nodes/{name}/readmit":  "admin",
	"POST /v1/nodes/{name}/cordon":   inScope,
	"POST /v1/nodes/{name}/drain":    inScope,
	"POST /v1/nodes/{name}/uncordon": inScope,
	"POST /v1/nodes/{name}/maintain": inScope,
	"GET /v1/fit":                    anyReader,
	"GET /v1/status":                 anyReader,
	"GET /v1/tasks":                  anyReader,
	"GET /v1/why":                    anyReader,

	"GET /v1/operations":               anyReader,
	"POST /v1/operations":              inScope + " node",
	"GET /v1/operations/{id}":          anyReader + " node",
	"POST /v1/operations/{id}/undo":    inScope,
	"POST /v1/operations/{id}/pause":   inScope,
	"POST /v1/operations/{id}/resume":  inScope,
	"POST /v1/operations/{id}/cancel":  inScope,
	"POST /v1/operations/{id}/amend":   inScope,
	"POST /v1/operations/{id}/skip":    inScope,
	"POST /v1/operations/{id}/retry":   inScope,
	"POST /v1/operations/{id}/release": inScope,
	"GET /v1/freeze":                   anyReader,
	"PUT /v1/freeze":                   "admin",
	"GET /v1/events":                   anyReader,

	"GET /v1/subclusters":                anyReader,
	"POST /v1/subclusters":               inScope,
	"GET /v1/subclusters/{name}":         anyReader,
	"PUT /v1/subclusters/{name}":         inScope,
	"DELETE /v1/subclusters/{name}":      inScope,
	"POST /v1/subclusters/{name}/resize": inScope,
	"POST /v1/subclusters/{name}/clear":  "admin",
	"POST /v1/subclusters/{name}/demand": inScope,
	"POST /v1/moves":                     inScope,

	"GET /v1/stats":          anyReader,
	"GET /v1/stats/problems": anyReader,
	"GET /v1/stats/stream":   anyReader,

	"GET /{$}":                          anyone,
	"GET /v1/dashboard/status":          anyReader,
	"GET /v1/dashboard/work":            anyReader,
	"GET /v1/dashboard/tasks":           anyReader,
	"GET /v1/dashboard/history/{name}":  anyReader,
	"GET /v1/dashboard/fleet":           anyReader,
	"GET /v1/dashboard/names":           anyReader,
	"GET /v1/dashboard/operations":      anyReader,
	"GET /v1/dashboard/operations/{id}": anyReader,
	"GET /v1/dashboard/jobs":            anyReader,
	"GET /v1/dashboard/charts":          anyReader,
	"GET /v1/dashboard/runs":            anyReader,
	"GET /v1/dashboard/records":         anyReader,
	"POST /v1/dashboard/etag":           "admin",

	"POST /v1/node/join":             "join",
	"POST /v1/node/first-attributes": "join",
	"GET /v1/node/work":              "node",
	"POST /v1/node/report":           "node",
	"POST /v1/node/master/{verb}":    "node",
	"POST /v1/node/stats":            "node",
}

// patterns adds those of a ServeMux to found. The mux has no call that lists
// them, and the OpenAPI document lacks the ones most easily left open.
func patterns(v reflect.Value, found map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		patterns(v.Elem(), found)
	case reflect.Struct:
		if v.Type().String() == "http.pattern" {
			found[v.FieldByName("str").String()] = true
			return
		}
		for i := range v.NumField() {
			patterns(v.Field(i), found)
		}
	case reflect.Slice:
		for i := range v.Len() {
			patterns(v.Index(i), found)
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			patterns(entries.Value(), found)
		}
	}
}

func TestEveryRouteTakesOnlyItsKindsOfToken(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	served := map[string]bool{}
	patterns(reflect.ValueOf(s.routes(newRequestCounter())), served)
	for _, route := range append(s.documented(), slices.Collect(maps.Keys(served))...) {
		// Each of the dashboard's files is a route, and holds no data.
		if access[route] == "" && !strings.HasPrefix(route, "GET /assets/") {
			t.Errorf("%s has no row in the table of access", route)
		}
	}

	tokens := map[string]string{
		"none": "", "wrong": api.HashToken(s.admin), "admin": s.admin, "join": s.join, "node": nodeToken,
		"viewer":     s.createToken(`{"name": "v", "kind": "viewer"}`),
		"automation": s.createToken(`{"name": "a", "kind": "automation", "prefix": "x", "max_nodes": 1}`),
		"revoked":    s.createToken(`{"name": "r", "kind": "admin"}`),
	}
	s.revoke("r")
	parameter := regexp.MustCompile(`\{[\w.]+\}`)
	for route, kinds := range access {
		if !served[route] {
			t.Errorf("%s is not served", route)
		}
		for kind, token := range tokens {
			a := s.send(token, parameter.ReplaceAllString(strings.TrimSuffix(route, "{$}"), "x"), "{}")
			switch {
			case slices.Contains(strings.Fields(kinds), kind):
				// No master answers here.
				if a.status == http.StatusUnauthorized || a.status == http.StatusForbidden || a.status >= 500 && a.status != http.StatusBadGateway {
					t.Errorf("%s with token %s: %d", route, kind, a.status)
				}
			case kind == "none" || kind == "wrong" || kind == "revoked":
				if a.isProblem(http.StatusUnauthorized, "token"); a.header.Get("WWW-Authenticate") != "Bearer" {
					t.Errorf("%s names no scheme", route)
				}
			default:
				a.isProblem(http.StatusForbidden, "a token of kind "+kind+" may not")
			}
			_ = a.body.Close()
		}
	}
}
