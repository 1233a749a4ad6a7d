package server

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
)

// manyKeys returns the members of an object, each with the same value.
func manyKeys(n int, value string) string {
	members := make([]string, n)
	for i := range members {
		members[i] = fmt.Sprintf(`"k%d":%s`, i, value)
	}
	return strings.Join(members, ",")
}

func allocated() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

// It counts what the whole process allocates, and so does not run in parallel.
func TestABadRequestGetsASmallErrorForWorkInProportionToIt(t *testing.T) {
	s := startServer(t, Config{})
	long := strings.Repeat("x", 100_000)
	for _, c := range []struct {
		token, route, body string
		status             int
		says               string
	}{
		{s.admin, "POST /v1/operations", "{" + manyKeys(14_000, "1") + "}", 422, "10 of 14000 errors"},
		{"", "POST /v1/recovery", "{" + manyKeys(400, "1") + "}", 422, "10 of 402 errors"},
		{"", "POST /v1/recovery?" + strings.Repeat("x", 50_000), "{}", 422, "unknown query parameter"},
		{"", "POST /" + long[:50_000], "", http.StatusNotFound, "/openapi.json lists them"},
		{s.admin, "POST /v1/subclusters", `{"subclusters":{"` + long + `":{` + manyKeys(10_000, "1") + "}}}", 400, "longer than 128 bytes"},
		{s.admin, "POST /v1/operations", `{"disks":[` + strings.Repeat("{},", 300_000) + "{}]}", 400, "split the request"},
		{s.admin, "POST /v1/operations", `{"reason":"` + long, 400, "unexpected EOF"},
		{s.admin, "PATCH /v1/nodes/node1", `{"role":"web","deadline":"` + long + `"}`, 422, "want a duration"},
		{nodeToken, "POST /v1/operations", `{"nodes":["node1"],"attributes":{` + manyKeys(10_000, `"v"`) + "}}", 422, "over the limit"},
		{s.join, "POST /v1/node/join", `{"name":"` + long + `"}`, 422, "cannot be a node's name"},
	} {
		before := allocated()
		a := s.send(c.token, c.route, c.body)
		text, err := io.ReadAll(a.body)
		must(t, err)
		if a.status != c.status || len(text) > 8<<10 || !strings.Contains(string(text), c.says) {
			t.Errorf("%.40s: %d, %d bytes: %.300s; want %d with %q", c.route, a.status, len(text), text, c.status, c.says)
		}
		if used, sent := allocated()-before, uint64(len(c.route)+len(c.body)); used > 200*sent+1<<20 {
			t.Errorf("%.40s: %d bytes were allocated for a request of %d", c.route, used, sent)
		}
	}
}
