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

// demoSize is how a page's text asks for a larger demo.
var demoSize = regexp.MustCompile("`attrctl demo --agents ([0-9]+)`")

// Each page starts from a new demo, as a reader may start at any page.
func TestManualsCommandsWorkOnTheDemo(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		steps := p.steps(t, onDemo)
		if len(steps) == 0 {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			var args []string
			if m := demoSize.FindStringSubmatch(p.prose); m != nil {
				args = append(args, "--agents", m[1])
			}
			demo := startDemo(t, dir, args...)
			export := regexp.MustCompile(`export ATTRCTL_SERVER=(\S+) .*\n`).FindStringSubmatch(demo.stdout.String())
			if export == nil {
				t.Fatal("the demo does not say where it is")
			}
			p.run(t, export[0]+hostless, steps)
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
	eventually(t, "every operation has succeeded, or was cancelled", func() bool {
		list, err := api.Get[struct{ Operations []api.Operation }](t.Context(), client, "/v1/operations")
		return err == nil && len(list.Operations) > 0 &&
			!slices.ContainsFunc(list.Operations, func(op api.Operation) bool { return op.State != api.Succeeded && op.State != api.Cancelled })
	})
}

// The demo's nodes have no nodeagent.yaml, so nodeagent's commands get a host of their own.
func TestManualsCommandsWorkOnAHost(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Name: "node1", Attributes: "os:linux;rack:a"})
	for _, p := range manual(t) {
		if steps := p.steps(t, onHost); len(steps) > 0 {
			t.Run(p.name, func(t *testing.T) {
				p.run(t, fmt.Sprintf("nodeagent() { command nodeagent \"$@\" --config '%s'; }\n", h.configPath), steps)
			})
		}
	}
	h.serves("os:linux;rack:b")
}

// steps returns the page's shell blocks that have one of the marks.
func (p page) steps(t *testing.T, marks []string) (steps []block) {
	t.Helper()
	script := ""
	for _, b := range p.blocks {
		if b.language == "sh" && slices.Contains(marks, b.mark) && p.name != "docs/figures.md" {
			steps = append(steps, b)
			script += b.text
		}
	}
	calls, err := helptest.Calls(script)
	check(t, err)
	for _, words := range calls {
		if line := strings.Join(words, " "); !harmless.MatchString(line) || elsewhere.MatchString(line) {
			t.Errorf("%s: %q could reach beyond the demo; mark its block needs=WHAT", p.name, line)
			return nil
		}
	}
	return steps
}

// Tests may run as root, so a block whose mark was forgotten must not install
// anything, or touch another server or its files.
var (
	harmless  = regexp.MustCompile(`^(attrctl|echo|curl .*\$ATTRCTL_SERVER/\S*|nodeagent (apply|status|doctor|stats))( |$)`)
	elsewhere = regexp.MustCompile(`://| /|^attrctl (serve|demo)`)
)

// following is a command that prints until it is stopped.
var following = regexp.MustCompile(`(?m)^attrctl [^#\n]*--follow[^#\n]*`)

// operationID, in a command, stands for the last one that was printed.
var operationID = regexp.MustCompile(`\bop-[a-z0-9]{8}\b`)

// run runs each step after the preamble, in a directory that holds the files that the page shows.
func (p page) run(t *testing.T, preamble string, steps []block) {
	t.Helper()
	dir := t.TempDir()
	for _, b := range p.blocks {
		if name := b.fileName(); name != "" {
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(b.text), 0o600))
		}
	}
	printed := ""
	for _, b := range steps {
		if ids := operationID.FindAllString(printed, -1); len(ids) > 0 {
			b.text = operationID.ReplaceAllString(b.text, ids[len(ids)-1])
		}
		out, err := b.run(t, dir, preamble)
		for began := time.Now(); b.mark == "repeat" && len(b.missing(out)) > 0 && time.Since(began) < patience; {
			time.Sleep(200 * time.Millisecond)
			out, err = b.run(t, dir, preamble)
		}
		printed += out
		t.Logf("\n%s\n%s", b.text, out)
		if b.mark != "repeat" && (err != nil) != (b.mark == "fails") {
			t.Fatalf("the block is marked %q, and its error is %v", b.mark, err)
		}
		for _, line := range b.missing(out) {
			t.Errorf("the output lacks: %s", line)
		}
	}
}

func (b block) run(t *testing.T, dir, preamble string) (string, error) {
	t.Helper()
	if strings.Contains(b.text, "curl ") {
		needs.Program(t, "curl")
	}
	// curl exits 0 on a refusal unless told otherwise. A follower ends once a record has passed.
	preamble += "curl() { command curl --fail-with-body -sS --noproxy '*' \"$@\"; }\n"
	script := preamble + following.ReplaceAllString(b.text, "$0 | grep -q = ")

	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", script)
	shell.Dir, shell.WaitDelay = dir, time.Minute
	shell.Env = append(os.Environ(), "PATH="+binDir+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := shell.CombinedOutput()
	return string(out), err
}
