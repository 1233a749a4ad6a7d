package compat

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// unstored matches, for each collection of routes, the fields that no store holds: clocks
// that start with the server, and sentences that it makes up anew for each answer.
var unstored = map[string]*regexp.Regexp{
	"/v1/nodes":       regexp.MustCompile(`^(\.nodes\[\d+\])?\.reason$`),
	"/v1/operations":  regexp.MustCompile(`\.(revision|detail|hint)$`),
	"/v1/subclusters": regexp.MustCompile(`\.(since|decision|problems\[\d+\]|aim.*)$`),
	"/v1/tokens":      nothing,
	"/v1/stats":       nothing,
	"/v1/freeze":      nothing,
}

var (
	nothing = regexp.MustCompile(`^\.$`)
	// A node only hands these back, or sleeps by them.
	opaqueInWork = regexp.MustCompile(`^\.(revision|spread)$`)
)

// answersAsReleased compares what operators read, and what each node is told to do, with a recording.
func (s *server) answersAsReleased(recording string) {
	t := s.t
	t.Helper()
	recorded := fixture[struct{ Routes, Work map[string]json.RawMessage }](t, recording)
	for collection, skipped := range unstored {
		want, got := map[string]fields{}, map[string]fields{}
		for path, body := range recorded.Routes {
			if strings.HasPrefix(path, collection) {
				want[path] = flatten(t, body).without(skipped)
				got[path] = flatten(t, s.call("GET "+path, "")).without(skipped)
			}
		}
		sameAnswers(t, want, got)
	}
	want, got := map[string]fields{}, map[string]fields{}
	for node, body := range recorded.Work {
		work := s.callWith(bearer(storedSecret(t, node)), "GET /v1/node/work?after=", "")
		then, now := flatten(t, body).without(opaqueInWork), flatten(t, work).without(opaqueInWork)
		// The stored fleet is frozen. A held grant is called off once its node connects, which may be before this answer.
		if cancel := ".grant.orders.cancel"; then[".grant.orders.hold"] == "true" && then[cancel] == "" {
			delete(now, cancel)
		}
		want["the work of "+node], got["the work of "+node] = then, now
	}
	sameAnswers(t, want, got)
}

func TestTheReleasedStoreAndStatsHistoryOpenWhole(t *testing.T) {
	t.Parallel()
	serveAlone(t, releasedData(t)).answersAsReleased("answers/store.json")
}

func TestTheReleasedBackupRestoresWhole(t *testing.T) {
	t.Parallel()
	serveAlone(t, restoredData(t)).answersAsReleased("answers/backup.json")
}

func TestTodaysBackupOfTheReleasedStoreRestoresWhole(t *testing.T) {
	t.Parallel()
	file, dir := filepath.Join(t.TempDir(), "backup.json.gz"), filepath.Join(t.TempDir(), "data")
	run(t, today(t, "attrctl"), "backup", file, "--data-dir", releasedData(t))
	run(t, today(t, "attrctl"), "restore", file, "--data-dir", dir)
	serveAlone(t, dir).answersAsReleased("answers/backup.json")
}

func TestReleasedTokensKeepTheirRights(t *testing.T) {
	t.Parallel()
	s := serveAlone(t, releasedData(t))
	join := `{"name": "new", "secret_hash": "` + strings.Repeat("0", 64) + `"}`
	for _, c := range []struct {
		token, route, body string
		status             int
	}{
		{"ada", "GET /v1/tokens", "", http.StatusOK},
		{"leaked", "GET /v1/nodes", "", http.StatusUnauthorized},
		{"wall", "GET /v1/nodes", "", http.StatusOK},
		{"wall", "PUT /v1/freeze", `{"frozen": false}`, http.StatusForbidden},
		{"ci", "POST /v1/subclusters/team-a-ci/demand", `{"cpus": 1}`, http.StatusOK},
		{"ci", "POST /v1/subclusters/batch/demand", `{"cpus": 1}`, http.StatusForbidden},
		{"racks", "GET /v1/nodes", "", http.StatusForbidden},
		{"racks", "POST /v1/node/join", join, http.StatusConflict}, // it may ask, and then waits for approval
	} {
		if a := s.try(bearer(storedToken(t, c.token)), c.route, c.body); a.status != c.status {
			t.Errorf("%s as %s: %d %s; want %d", c.route, c.token, a.status, a.body, c.status)
		}
	}
}

func TestAReleasedIdempotencyKeyStillGivesItsOperation(t *testing.T) {
	t.Parallel()
	s := serveAlone(t, releasedData(t))
	header := bearer(s.admin)
	header.Set("Idempotency-Key", "retag-1")
	body := s.callWith(header, "PATCH /v1/nodes/plain",
		`{"attributes": {"rack": "b", "tier": null, "ver": "1.10"}, "tasks": "keep", "reason": "moved to rack b"}`)
	if got, want := decode[struct{ ID string }](t, body).ID, storedOperation(t, "retag"); got != want {
		t.Errorf("got operation %s, want %s", got, want)
	}
}

// A halt shows only in a sentence, and the comparison of answers leaves those out.
func TestASubclusterStaysHalted(t *testing.T) {
	t.Parallel()
	s := serveAlone(t, releasedData(t))
	problems := decode[struct{ Problems []string }](t, s.call("GET /v1/subclusters/halted", "")).Problems
	if op := storedOperation(t, "cancelled"); !strings.Contains(strings.Join(problems, " "), op) {
		t.Errorf("no problem names %s, which halted it: %q", op, problems)
	}
}
