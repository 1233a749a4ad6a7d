// Package layout tests the direction of imports.
package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/attrctl/attrctl/"

// layers go from the pure packages up to the programs. A package may import those of
// lower layers, and those of its own entry, but not those of another entry beside it.
// An entry covers the packages below it that have none of their own.
var layers = [][]string{
	{"attributes", "internal/words", "internal/sys", "internal/testing"},
	{"resources"},
	{"change", "internal/mesos/mesospb", "internal/stats/wire"},
	{"internal/cluster"},
	{"internal/framework", "internal/plan", "internal/operation", "restart/checkpoint", "agentcfg", "statsrelay", "internal/stats", "internal/control/fault", "internal/control/store"},
	{"restart", "internal/api", "internal/control/fleet", "internal/control/floor", "internal/sim"},
	{"internal/mesos", "internal/control/auth", "internal/cli", "internal/testing/zktest"},
	{"internal/control/state"},
	{"internal/control/subcluster", "internal/control/upkeep", "internal/control/mover", "internal/nodeagent"},
	{"internal/control/status"},
	{"internal/control/scheduler", "internal/control/query"},
	{"internal/control/nodes", "internal/control/ops", "internal/control/backup"},
	{"internal/control"},
	{"internal/server"},
	{"internal/cli/demo"},
	{"cmd", "examples", "packaging", "internal/e2e"},
}

// pure packages import nothing that does I/O.
var pure = []string{"attributes", "internal/words", "resources", "change", "internal/cluster", "internal/plan", "internal/operation", "internal/control/fleet"}

func within(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

func entryOf(path string) (entry string, layer int) {
	for i, entries := range layers {
		for _, e := range entries {
			if within(path, e) && len(e) > len(entry) {
				entry, layer = e, i
			}
		}
	}
	return entry, layer
}

// imports returns what each of our packages imports, tests apart.
func imports(t *testing.T, system string) map[string][]string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err) // as under Wine
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), os.Stderr
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list for %s: %v", system, err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		all[strings.TrimPrefix(words[0], module)] = words[1:]
	}
	return all
}

func TestImportsPointTowardThePurePackages(t *testing.T) {
	for _, system := range []string{"linux", "freebsd", "windows"} {
		for path, imported := range imports(t, system) {
			entry, layer := entryOf(path)
			if entry == "" {
				t.Errorf("%s is in no layer", path)
			}
			for _, other := range imported {
				other, ours := strings.CutPrefix(other, module)
				if e, l := entryOf(other); ours && e != entry && l >= layer {
					t.Errorf("on %s, %s imports %s", system, path, other)
				}
			}
		}
	}
}

func TestPurePackagesDoNoIO(t *testing.T) {
	all := imports(t, "linux")
	for _, path := range pure {
		if len(all[path]) == 0 {
			t.Errorf("%s is not a package", path)
		}
		for _, other := range all[path] {
			other, ours := strings.CutPrefix(other, module)
			if ours && !slices.Contains(pure, other) || within(other, "os") || within(other, "net") || within(other, "log") {
				t.Errorf("%s imports %s", path, other)
			}
		}
	}
}

func TestTheControlPlaneKnowsNeitherHTTPNorTheHost(t *testing.T) {
	for path, imported := range imports(t, "linux") {
		for _, other := range imported {
			host := within(other, module+"restart") || within(other, module+"agentcfg") || within(other, module+"internal/nodeagent")
			if within(path, "internal/control") && (other == "net/http" || host) {
				t.Errorf("%s imports %s", path, other)
			}
		}
	}
}
