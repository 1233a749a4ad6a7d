package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUninstallGivesANewHostNoSubclustersAttributes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"subcluster": ["web"]}`)
	}))
	defer server.Close()
	stoppedAgent := httptest.NewServer(nil)
	stoppedAgent.Close()

	dir := t.TempDir()
	var out strings.Builder
	c := &cli{out: &out, err: io.Discard, configPath: filepath.Join(dir, "nodeagent.yaml")}
	config := fmt.Sprintf("server: %s\njoin_token_file: %[3]s/token\nstate_dir: %[3]s/state\nfacts_dir: %[3]s/facts\n"+
		"agent: {url: '%[2]s', work_dir: %[3]s/work, config: {layout: files, attributes: %[3]s/attributes}}\n", server.URL, stoppedAgent.URL, dir)
	for name, text := range map[string]string{"nodeagent.yaml": config, "token": "join", "attributes": "rack:a"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	has := func(want string) {
		t.Helper()
		if got, err := os.ReadFile(filepath.Join(dir, "attributes")); err != nil || string(got) != want {
			t.Fatalf("the attributes are %q, want %q: %v\n%s", got, want, err, &out)
		}
	}
	c.leaveAgentFit(t.Context())
	has("rack:a")
	if err := c.prestart(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	has("rack:a;subcluster:web")
}
