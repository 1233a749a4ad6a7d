//go:build unix

package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/testing/needs"
)

const oddName = `a b %h $HOME $(id) ${X} "'\; {{Name}} é`

func TestUnitsHoldPathsAsText(t *testing.T) {
	const want = ` --config "/a b %%h $$HOME $$(id) $$\x7bX} \"'\\; \x7b\x7bName}} é"` + "\n"
	for _, text := range []string{unitFile, dropInFile} {
		if got := (Spec{Program: linuxProgram, Config: "/" + oddName}).fillUnit(text); !strings.Contains(got, want) {
			t.Errorf("%s is missing from:\n%s", want, got)
		}
	}
}

func TestRCScriptPassesShellcheck(t *testing.T) {
	t.Parallel()
	needs.Program(t, "shellcheck")
	if out, err := exec.Command("shellcheck", "nodeagent.rc").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// rcSubr is as much of FreeBSD's as a start needs, with a daemon(8) that runs its
// command once.
const rcSubr = `
load_rc_config() { :; }
check_pidfile() { :; }
run_rc_command() { procname=once; $start_cmd; }
once() { while [ "$1" != "$child_pidfile" ]; do shift; done; shift; "$@"; }
`

func TestRCScriptHoldsPathsAsTextAndStartsAfterAFailedPrestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := Spec{Program: filepath.Join(dir, oddName), Config: "/" + oddName}
	text := s.fillScript()
	if strings.Contains(text, "{{") {
		t.Error("kardianos/service would read a part of the script as a template")
	}
	// A link, since a script that a parallel test has just written may be busy.
	must(t, os.Symlink("/bin/sh", s.Program))
	for verb, status := range map[string]string{"prestart": "1", "run": "0"} {
		must(t, os.WriteFile(filepath.Join(dir, verb), []byte(`printf '[%s]' "$0" "$@"; exit `+status), 0o644))
	}
	cmd := exec.Command("sh", "-c", strings.Replace(text, ". /etc/rc.subr", rcSubr, 1))
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	args := "[--config][" + s.Config + "]"
	if want := "[prestart]" + args + "Starting nodeagent.\n[run]" + args; err != nil || string(out) != want {
		t.Errorf("the script printed %q, want %q: %v", out, want, err)
	}
}
