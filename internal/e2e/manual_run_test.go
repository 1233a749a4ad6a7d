package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/minicluster"
)

// Each page starts from a new demo, as a reader may start at any page.
func TestManualsCommandsWorkOnTheDemo(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		script := p.script("")
		if script == "" {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			demo := start(t, nil, "attrctl", "demo", "--listen", "127.0.0.1:0", "--dir", t.TempDir(), "--mesos-bin", mesosBin)
			t.Cleanup(func() {
				_ = demo.cmd.Process.Signal(os.Interrupt) // it may have exited
				demo.wait()
			})
			demo.says("Ctrl-C stops it")
			export := regexp.MustCompile(`export ATTRCTL_SERVER=.*\n`).FindString(demo.stdout.String())
			if export == "" {
				t.Fatal("the demo does not say where it is")
			}
			p.run(t, export+script)
		})
	}
}

// The demo's nodes have no nodeagent.yaml, so nodeagent's commands get a host of their own.
func TestManualsCommandsWorkOnAHost(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Name: "node1", Attributes: "os:linux;rack:a"})
	for _, p := range manual(t) {
		if script := p.script("on=host"); script != "" {
			t.Run(p.name, func(t *testing.T) {
				p.run(t, fmt.Sprintf("nodeagent() { command nodeagent \"$@\" --config '%s'; }\n%s", h.configPath, script))
			})
		}
	}
	h.serves("os:linux;rack:b")
}

// script joins the page's shell blocks that have a mark, or that have none.
func (p page) script(mark string) (script string) {
	for _, b := range p.blocks {
		if b.language == "sh" && b.mark == mark && p.name != "docs/figures.md" {
			script += b.text
		}
	}
	return script
}

// following is a command that prints until it is stopped.
var following = regexp.MustCompile(`(?m)^attrctl [^#\n]*--follow[^#\n]*`)

// run runs a script in a folder that holds the files that the page shows.
func (p page) run(t *testing.T, script string) {
	t.Helper()
	if _, err := exec.LookPath("curl"); err != nil && strings.Contains(script, "curl ") && os.Getenv("CI") == "" {
		t.Skip(err)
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
