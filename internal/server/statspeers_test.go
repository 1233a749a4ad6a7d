package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/stats/httpapi"
	"github.com/attrctl/attrctl/internal/stats/replicas"
	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

func TestStatsComeFromEveryReplicaThatHasLed(t *testing.T) {
	t.Parallel()
	c := Config{Insecure: true, Replica: ReplicaConfig{ZooKeeper: store.ZooKeeper{
		URL: zktest.Start(t, zktest.Options{}).URL("/attrctl"), SessionTimeout: 20 * time.Second,
	}}}
	first := c
	first.Listen, first.DataDir = zktest.FreeAddress(t), t.TempDir()
	a := startReplica(t, first)
	a.awaitMode(leads)
	b := startReplica(t, c)
	token := func(kind auth.Kind) string {
		text, err := textfile.Read(TokenFile(first.DataDir, kind))
		must(t, err)
		return strings.TrimSpace(text)
	}
	a.send(token(auth.Joiner), "POST /v1/node/join", `{"name": "node1", "secret_hash": "`+api.HashToken(nodeToken)+`"}`).isProblem(http.StatusConflict, "waits")
	a.send(token(auth.Admin), "POST /v1/nodes/node1/approve", "").says("")
	store := func(s *testServer, seq int) {
		batch := statstest.Frame(1, uint64(seq), statstest.Numbered(statstest.Task("etl", "0"), seq, seq))
		if answer := s.send(nodeToken, "POST "+wire.Path, string(batch), "Content-Type", "application/octet-stream"); answer.status != http.StatusNoContent {
			t.Fatalf("batch %d: %d", seq, answer.status)
		}
	}
	query := func() httpapi.StatsPage {
		return bodyOf[httpapi.StatsPage](b.send(token(auth.Viewer), "GET /v1/stats", ""), http.StatusOK)
	}
	store(a, 1)
	store(a, 2)
	a.stop()
	b.awaitMode(leads)
	store(b, 2)
	store(b, 3)
	if page := query(); len(page.Records) != 2 || len(page.Missing) != 1 || page.Missing[0].Replica != a.URL() {
		t.Errorf("with the first leader down: %+v", page)
	}

	a = startReplica(t, first)
	a.awaitMode(follows)
	if page := query(); len(page.Records) != 3 || page.Missing != nil {
		t.Errorf("with the first leader back: %+v", page)
	}
	for _, other := range []string{"", nodeToken, token(auth.Joiner)} {
		a.send(other, "POST "+replicas.Path+"records", `{"limit": 9}`).isProblem(http.StatusForbidden, "may read stats")
	}
}
