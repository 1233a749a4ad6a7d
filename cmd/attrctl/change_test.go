package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// printed runs a command against a server that always gives the same answer.
func printed[T any](t *testing.T, answer T, args ...string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(answer) }))
	defer server.Close()
	t.Setenv("ATTRCTL_TOKEN", "token")
	var out strings.Builder
	if err := run(t.Context(), append(args, "--server", server.URL), nil, &out, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestADryRunShowsEachWarningOnce(t *testing.T) {
	plan := api.Operation{
		State: api.Succeeded, Warnings: []string{"of the request", "of the plan too"},
		Nodes: []api.NodeChange{{Node: "node1", Plan: &restart.Change{Method: restart.None, Warnings: []string{"of the plan too"}}}},
	}
	out := printed(t, plan, "set", "node1", "--unpublish", "so", "--dry-run")
	for _, warning := range plan.Warnings {
		if strings.Count(out, warning) != 1 {
			t.Errorf("want %q once in:\n%s", warning, out)
		}
	}
}

func TestReadmitSaysWhatItDoesNotRestore(t *testing.T) {
	if out := printed(t, api.Readmission{Node: "node1"}, "node", "readmit", "node1"); !strings.Contains(out, "Sizes and disks") {
		t.Error(out)
	}
	if out := printed(t, api.Operation{Warnings: []string{"node1 had cpus:8"}}, "op", "show", "op-1"); !strings.Contains(out, "node1 had cpus:8") {
		t.Error(out)
	}
}
