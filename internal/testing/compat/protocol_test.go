package compat

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// An exchange is a request of the released nodeagent, with the released server's answer.
type exchange struct {
	Method, Path string
	Header       http.Header
	// The body is one of these two.
	JSON   json.RawMessage
	Bytes  []byte
	Answer json.RawMessage
}

type work struct {
	Revision string
	Grant    *struct{ ID string }
}

// keepPolling polls for work as a nodeagent does, which is also its heartbeat. It returns the latest answer.
func (s *server) keepPolling(header http.Header) *atomic.Pointer[answer] {
	var latest atomic.Pointer[answer]
	latest.Store(&answer{body: []byte("{}")})
	poll := func(ctx context.Context) {
		for w := new(work); ; {
			a, err := s.send(ctx, "GET /v1/node/work?after="+url.QueryEscape(w.Revision), "", header)
			if err != nil || a.status != http.StatusOK || json.Unmarshal(a.body, w) != nil {
				return
			}
			latest.Store(&a)
		}
	}
	go poll(s.t.Context())
	return &latest
}

// The recorded agent had a task, and restarted. The one here does neither.
var ofTheRecordedAgent = regexp.MustCompile(`^\.(since|used|attributes)`)

func TestTheReleasedNodeagentsRequestsAreUnderstood(t *testing.T) {
	t.Parallel()
	mesos := startCluster(t)
	h := mesos.addHost("plain", "keys:[1-5,9-12];kind:plain;level:5;rack:a;tier:base")
	s := serve(t, t.TempDir(), mesos.MasterURL)
	exchanges := fixture[[]exchange](t, "requests.json")
	granting := slices.IndexFunc(exchanges, func(x exchange) bool { return strings.Contains(string(x.Answer), `"grant"`) })
	recordedID := fixture[struct {
		Routes map[string]struct {
			AgentID string `json:"agent_id"`
		}
	}](t, "answers/store.json").Routes["/v1/nodes/plain"].AgentID

	replay := func(exchanges []exchange, ids ...string) {
		t.Helper()
		for _, x := range exchanges {
			if x.Method == http.MethodGet {
				continue
			}
			body := strings.NewReplacer(ids...).Replace(string(x.JSON)) + string(x.Bytes)
			got := s.callWith(x.Header, x.Method+" "+x.Path, body)
			if strings.HasSuffix(x.Path, "/observe") {
				must(t, flatten(t, got).include(flatten(t, x.Answer).without(ofTheRecordedAgent)))
				must(t, flatten(t, got).include(fields{".attributes": `"keys:[1-5,9-12];kind:plain;level:5;rack:a;tier:base"`}))
			}
		}
	}

	joinToken, err := os.ReadFile(filepath.Join(s.dataDir, "join.token"))
	must(t, err)
	exchanges[0].Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(joinToken)))
	s.awaitFields("GET /v1/nodes/plain", `{"state": "unmanaged"}`) // nodeagent would ask again until then
	replay(exchanges[:1])
	polled := s.keepPolling(exchanges[granting].Header)
	replay(exchanges[1:granting], recordedID, h.id)
	s.awaitFields("GET /v1/nodes/plain", `{"ready": true, "attributes": {"rack": "a", "keys": "[1-5,9-12]"},
		"facts": {"gpu": "a100"}, "running": [{"id": "loader.1", "framework": "etl", "checkpoint": true}]}`)
	s.awaitFields("GET /v1/stats", `{"records": [
		{"node": "plain", "task": "loader.1", "values": {"rows": 1200, "io.read_mb": 3.5}, "labels": {"stage": "map"}},
		{"time": "2026-03-04T10:00:01.25Z", "values": {"rows": -0.001}, "labels": {"stage": "größe \"x\""}}
	]}`)
	s.awaitFields("GET /v1/stats/problems", `{"problems": [{"reason": "unparsable", "count": 1}]}`)

	op := s.submit("PATCH /v1/nodes/plain", `{"attributes": {"rack": "b", "tier": null, "ver": "1.10"}, "tasks": "keep"}`)
	await(t, func() error {
		if decode[work](t, polled.Load().body).Grant == nil {
			return errors.New("the node has no grant")
		}
		return nil
	})
	granted, recorded := polled.Load().body, exchanges[granting].Answer
	must(t, flatten(t, granted).include(flatten(t, recorded).without(regexp.MustCompile(`^\.(revision|spread|grant\.id)$`))))
	replay(exchanges[granting:], recordedID, h.id, decode[work](t, recorded).Grant.ID, decode[work](t, granted).Grant.ID)
	s.awaitOperation(op, "succeeded")
	s.awaitFields("GET /v1/operations/"+op, `{"nodes": [{"outcome": "applied", "plan": {"method": "soft_restart"},
		"before": {"rack": "a", "tier": "base"}, "after": {"rack": "b", "ver": "1.1"}}]}`)
}
