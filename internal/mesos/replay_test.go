package mesos

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master"
)

// An exchange is one call in a transcript of real Mesos.
type exchange struct {
	To       string
	Get      string
	Request  json.RawMessage
	Status   int
	Location string
	Reply    json.RawMessage
}

// recorded returns a transcript's first exchange whose line holds all of parts.
func recorded(t *testing.T, transcript string, parts ...string) (e exchange) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "sim", "mesossim", "testdata", "transcripts", transcript+".jsonl"))
	check(t, err)
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, `{"to"`) && !slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(line, p) }) {
			check(t, json.Unmarshal([]byte(line), &e))
			return e
		}
	}
	t.Fatalf("%s has no exchange with %q", transcript, parts)
	return e
}

// replay answers as Mesos did, with text or JSON.
func (e exchange) replay() http.HandlerFunc {
	text := string(e.Reply)
	_ = json.Unmarshal(e.Reply, &text) // an object stays as it is
	return answer(e.Status, text)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var ok = answer(http.StatusOK, "")

// hangUp takes the request and gives no answer.
func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

type message interface{ Marshal() ([]byte, error) }

func encoded(t *testing.T, m message) http.HandlerFunc {
	t.Helper()
	data, err := m.Marshal()
	check(t, err)
	return answer(http.StatusOK, string(data))
}

// A request is what a script was sent.
type request struct {
	uri, principal, secret string
	body                   []byte
}

func (r request) masterCall(t *testing.T) (c master.Call) {
	t.Helper()
	check(t, c.Unmarshal(r.body))
	return c
}

// A script is a server that gives its answers in turn, and repeats the last.
type script struct {
	*httptest.Server
	mu   sync.Mutex
	seen []request
}

func serve(t *testing.T, answers ...http.HandlerFunc) *script {
	s := unstarted(t, answers...)
	s.Start()
	return s
}

func unstarted(t *testing.T, answers ...http.HandlerFunc) *script {
	s := &script{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := request{uri: r.RequestURI}
		got.principal, got.secret, _ = r.BasicAuth()
		got.body, _ = io.ReadAll(r.Body)
		s.mu.Lock()
		next := answers[min(len(s.seen), len(answers)-1)]
		s.seen = append(s.seen, got)
		s.mu.Unlock()
		next(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *script) requests() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func (s *script) wasAsked(t *testing.T, times int) []request {
	t.Helper()
	seen := s.requests()
	if len(seen) != times {
		t.Fatalf("the server got %d requests, want %d", len(seen), times)
	}
	return seen
}

// down is an address at which nothing can listen.
const down = "http://127.0.0.1:0"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// masterAt returns a client whose principal is "ops".
func masterAt(t *testing.T, addresses ...string) *Master {
	t.Helper()
	m, err := NewMaster(strings.Join(addresses, ","), Access{CredentialFile: file(t, "ops hunter2\n")})
	check(t, err)
	return m
}
