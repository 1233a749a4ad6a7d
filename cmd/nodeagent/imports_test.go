package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// nodeagent runs as root on every host, and most of its memory is its own
// mapped file. One import of the wrong package would bring in all of these.
func TestServerAndTestCodeIsNotLinked(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err) // as under Wine
	}
	const own = "github.com/attrctl/attrctl/internal/"
	unwanted := []string{
		own + "server", own + "control/state", own + "control/store", own + "control/fleet", own + "stats/db", own + "stats/httpapi",
		own + "cli/demo", own + "sim/mesossim", own + "sim/minicluster",
		"github.com/danielgtaylor/huma/v2", "github.com/prometheus/client_golang/prometheus",
		"net/http/httptest",
	}
	for _, system := range []string{"linux", "windows", "freebsd"} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", ".")
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), os.Stderr
		out, err := list.Output()
		linked := strings.Fields(string(out))
		if err != nil || !slices.Contains(linked, own+"nodeagent") {
			t.Fatalf("go list for %s gave %d packages: %v", system, len(linked), err)
		}
		for _, name := range unwanted {
			if slices.Contains(linked, name) {
				t.Errorf("on %s, nodeagent links %s", system, name)
			}
		}
	}
}
