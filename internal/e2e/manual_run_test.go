//go:build long

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/internal/testing/helptest"
	"github.com/attrctl/attrctl/internal/testing/needs"
)

// hostless keeps nodeagent from this machine's own config.
const hostless = "nodeagent() { command nodeagent \"$@\" --config none.yaml; }\n"

// Each page starts from a new demo, as a reader may start at any page.
func TestManualsCommandsWorkOnTheDemo(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		script := p.script(t, "")
		if script == "" {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			demo := start(t, nil, "attrctl", "demo", "--listen", "127.0.0.1:0", "--dir", dir, "--mesos-bin", mesosBin)
			t.Cleanup(func() {
				_ = demo.cmd.Process.Signal(os.Interrupt) // it may have exited
				demo.wait()
			})
			demo.says("Ctrl-C stops it")
			export := regexp.MustCompile(`export ATTRCTL_SERVER=(\S+) .*\n`).FindStringSubmatch(demo.stdout.String())
			if export == nil {
				t.Fatal("the demo does not say where it is")
			}
			p.run(t, export[0]+hostless+script)
			allSucceed(t, export[1], filepath.Join(dir, "admin.token"))
		})
	}
}

// allSucceed waits for the operations that a page has left running, as curl does.
func allSucceed(t *testing.T, server, tokenFile string) {
	t.Helper()
	token, err := textfile.Token(tokenFile)
	check(t, err)
	client, err := api.NewClient([]string{server}, token, tlsconf.Client{})
	check(t, err)
	eventually(t, "every operation has succeeded", func() bool {
		list, err := api.Get[struct{ Operations []api.Operation }](t.Context(), client, "/v1/operations")
		return err == nil && len(list.Operations) > 0 &&
			!slices.ContainsFunc(list.Operations, func(op api.Operation) bool { return op.State != api.Succeeded })
	})
}

// The demo's nodes have no nodeagent.yaml, so nodeagent's commands get a host of their own.
func TestManualsCommandsWorkOnAHost(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Name: "node1", Attributes: "os:linux;rack:a"})
	for _, p := range manual(t) {
		if script := p.script(t, "on=host"); script != "" {
			t.Run(p.name, func(t *testing.T) {
				p.run(t, fmt.Sprintf("nodeagent() { command nodeagent \"$@\" --config '%s'; }\n%s", h.configPath, script))
			})
		}
	}
	h.serves("os:linux;rack:b")
}

// script joins the page's shell blocks that have a mark, or that have none.
func (p page) script(t *testing.T, mark string) (script string) {
	t.Helper()
	for _, b := range p.blocks {
		if b.language == "sh" && b.mark == mark && p.name != "docs/figures.md" {
			script += b.text
		}
	}
	calls, err := helptest.Calls(script)
	check(t, err)
	for _, words := range calls {
		if line := strings.Join(words, " "); !harmless.MatchString(line) || elsewhere.MatchString(line) {
			t.Errorf("%s: %q could reach beyond the demo; mark its block needs=WHAT", p.name, line)
			return ""
		}
	}
	return script
}

// Tests may run as root, so a block whose mark was forgotten must not install
// anything, or touch another server or its files.
var (
	harmless  = regexp.MustCompile(`^(attrctl|echo|curl .*\$ATTRCTL_SERVER/\S*|nodeagent (apply|status|doctor|stats))( |$)`)
	elsewhere = regexp.MustCompile(`://| /|^attrctl (serve|demo)`)
)

// following is a command that prints until it is stopped.
var following = regexp.MustCompile(`(?m)^attrctl [^#\n]*--follow[^#\n]*`)

// run runs a script in a directory that holds the files that the page shows.
func (p page) run(t *testing.T, script string) {
	t.Helper()
	if strings.Contains(script, "curl ") {
		needs.Program(t, "curl")
	}
	dir := t.TempDir()
	for _, b := range p.blocks {
		if name := b.fileName(); name != "" {
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(b.text), 0o600))
		}
	}
	// curl exits 0 on a refusal unless told otherwise. A follower ends once a record has passed.
	script = "curl() { command curl --fail-with-body -sS --noproxy '*' \"$@\"; }\n" + following.ReplaceAllString(script, "$0 | grep -q = ")

	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-exc", script)
	shell.Dir, shell.WaitDelay = dir, time.Minute
	shell.Env = append(os.Environ(), "PATH="+binDir+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := shell.CombinedOutput()
	t.Logf("\n%s", out)
	check(t, err)
}
