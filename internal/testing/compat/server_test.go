package compat

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// A server is a run of `attrctl serve`.
type server struct {
	t                   *testing.T
	dataDir, url, admin string
}

// serve starts today's server, and returns once it answers.
func serve(t *testing.T, dataDir, masterURL string) *server {
	t.Helper()
	attrctl := today(t, "attrctl")
	address, claim, err := minicluster.ClaimAddress()
	must(t, err)
	t.Cleanup(func() { claim.Close() })
	launch(t, attrctl, "serve", "--data-dir", dataDir, "--master", masterURL, "--listen", address,
		"--max-unavailable", "100%", "--replacement-wait", "1ms", "--stats-max-age", "876000h")
	s := &server{t: t, dataDir: dataDir, url: "http://" + address}
	await(t, func() error {
		a, err := s.send(t.Context(), "GET /healthz", "", nil)
		if err == nil && a.status != http.StatusOK {
			return fmt.Errorf("the server is not healthy: %s", a.body)
		}
		return err
	})
	s.admin = storedToken(t, "admin")
	// A restore writes no token files.
	if text, err := os.ReadFile(filepath.Join(dataDir, "admin.token")); err == nil {
		s.admin = strings.TrimSpace(string(text))
	}
	return s
}

// serveAlone serves with a master that has no leader, as when the answers were recorded.
func serveAlone(t *testing.T, dataDir string) *server {
	t.Helper()
	master := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(master.Close)
	return serve(t, dataDir, master.URL)
}

type answer struct {
	status int
	body   []byte
}

// send makes a request to a route such as "GET /v1/nodes".
func (s *server) send(ctx context.Context, route, body string, header http.Header) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	if header != nil {
		req.Header = header
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, data}, err
}

func bearer(token string) http.Header {
	return http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
}

// try returns the answer, whatever its status.
func (s *server) try(header http.Header, route, body string) answer {
	s.t.Helper()
	a, err := s.send(s.t.Context(), route, body, header)
	must(s.t, err)
	return a
}

// callWith makes a request that must succeed.
func (s *server) callWith(header http.Header, route, body string) []byte {
	s.t.Helper()
	a := s.try(header, route, body)
	if a.status >= http.StatusMultipleChoices {
		s.t.Fatalf("%s: %d %s", route, a.status, a.body)
	}
	return a.body
}

// call is callWith as the admin.
func (s *server) call(route, body string) []byte {
	s.t.Helper()
	return s.callWith(bearer(s.admin), route, body)
}

// submit returns the ID of the operation that a request starts.
func (s *server) submit(route, body string) string {
	s.t.Helper()
	return decode[struct{ ID string }](s.t, s.call(route, body)).ID
}

// awaitOperation waits for an operation to end, which it must in the given state.
func (s *server) awaitOperation(id, state string) {
	s.t.Helper()
	var body []byte
	var op struct{ State string }
	await(s.t, func() error {
		body = s.call("GET /v1/operations/"+id, "")
		if op = decode[struct{ State string }](s.t, body); op.State == "running" {
			return fmt.Errorf("the operation still runs: %s", body)
		}
		return nil
	})
	if op.State != state {
		s.t.Fatalf("want an operation that has %s: %s", state, body)
	}
}

// awaitFields waits until the answer of a route has every field of the JSON in want.
func (s *server) awaitFields(route, want string) {
	s.t.Helper()
	await(s.t, func() error {
		a := s.try(bearer(s.admin), route, "")
		if err := flatten(s.t, a.body).include(flatten(s.t, []byte(want))); err != nil {
			return fmt.Errorf("%s: %w\nin %s", route, err, a.body)
		}
		return nil
	})
}
