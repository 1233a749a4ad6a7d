package nodeagent

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart"
)

// The commands are never run, but must exist, so the test program stands for go.
const leastConfig = `server: http://127.0.0.1:7070
agent:
  work_dir: /var/lib/mesos
  config: {layout: flagdir, path: /etc/mesos-slave}
  service: {manager: command, start: [go, up], stop: [go, down]}
`

// loadEdited loads leastConfig with one text replaced.
func loadEdited(t *testing.T, old, replacement string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nodeagent.yaml")
	text := strings.ReplaceAll(strings.Replace(leastConfig, old, replacement, 1), "[go,", "["+strconv.Quote(os.Args[0])+",")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := LoadConfig(path)
	if err == nil {
		_, err = c.Host()
	}
	return c, err
}

func TestConfigDefaults(t *testing.T) {
	c, err := loadEdited(t, "", "")
	if err != nil || c.StateDir != defaultStateDir() || c.Agent.URL != "http://127.0.0.1:5051" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestKeywordsMayBeInAnyCase(t *testing.T) {
	for _, word := range []string{"flagdir", "command"} {
		if _, err := loadEdited(t, word, strings.ToUpper(word)); err != nil {
			t.Error(err)
		}
	}
}

func TestServerIsAStringOrAList(t *testing.T) {
	for text, want := range map[string][]string{
		"http://a":                     {"http://a"},
		"[http://a, http://b]":         {"http://a", "http://b"},
		"\n  - http://a\n  - http://b": {"http://a", "http://b"},
		"\nmaster: http://m":           nil,
		"\"\"\nmaster: http://m":       nil,
	} {
		if c, err := loadEdited(t, "http://127.0.0.1:7070", text); err != nil || !slices.Equal(c.Server, want) {
			t.Errorf("%q: got %q, %v", text, c.Server, err)
		}
	}
}

func TestConfigErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"server", "sever", `line 1: unknown key "sever"`},
		{"work_dir", "workdir", `line 3: unknown key "workdir"`},
		{"server: http://127.0.0.1:7070", "", "give `server`"},
		{"http://127.0.0.1:7070", "{url: x}", "line 1"},
		{"/var/lib/mesos", "", "agent.work_dir is missing"},
		{"agent:", "agent:\n  stop_timeout: -1s", "cannot be negative"},
		{"agent:", "agent:\n  stop_timeout: 30", "line 3"},
		{"agent:", "agent:\n  url: ftp://x", "not an http:// or https:// address"},
		{"agent:", "agent:\n  credential_file: absent", "read Mesos credential"},
		{"flagdir", "flags", `agent.config: layout is "flags"`},
		{", path: /etc/mesos-slave", "", "`path`"},
		{"flagdir", "files, attributes: /a", "layout files takes"},
		{"command", "runit", `agent.service: manager is "runit"`},
		{", stop: [go, down]", "", "agent.service: "},
		{"agent:", "gates: [{command: [window]}]\nagent:", `gates, entry 1: the program is "window"; want an absolute path`},
		{"agent:", "gates: [{type: script, command: [go, up]}]\nagent:", `type is "script"; want plugin or command`},
		{"agent:", "hooks: {patch: [patch]}\nagent:", `hooks: patch: the program is "patch"; want an absolute path`},
		{"agent:", "hooks: {patch: /sbin/patch --all}\nagent:", "as a list"},
		{"agent:", "hooks: {patch: }\nagent:", "hooks: patch: the command is missing"},
		{"agent:", "hooks: {a b: [go, up]}\nagent:", `"a b" cannot name a hook`},
		{"agent:", "hooks: {patch: {command: [go, up], timeout: -1s}}\nagent:", "cannot be negative"},
		{"agent:", "hooks: {patch: {command: [go, up], limit: 1s}}\nagent:", `unknown key "limit"`},
		{"agent:", "gates: [{cmd: [window]}]\nagent:", `unknown key "cmd"`},
	} {
		if _, err := loadEdited(t, c.old, c.replacement); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q for %q: got %v, want %q", c.replacement, c.old, err, c.want)
		}
	}
}

func TestAHookIsAListOrHasATimeout(t *testing.T) {
	c, err := loadEdited(t, "agent:", "hooks:\n  patch: [go, 007, yes]\n  flash: {command: [go, bios], timeout: 2h}\nagent:")
	patch, flash := c.Hooks["patch"], c.Hooks["flash"]
	if err != nil || !slices.Equal(patch.Command, []string{os.Args[0], "007", "yes"}) || patch.Limit() != 30*time.Minute || flash.Limit() != 2*time.Hour {
		t.Errorf("got %+v, %v", c.Hooks, err)
	}
}

func TestTheLayoutAndTheServiceMayBeLeftOut(t *testing.T) {
	for key, want := range map[string]string{"config:": "agent.config", "service:": "agent.service"} {
		c, err := loadEdited(t, key, "#")
		if err != nil {
			t.Fatal(err)
		}
		if h, _ := c.Host(); h.CheckSetUp() == nil || !strings.Contains(h.CheckSetUp().Error(), want) {
			t.Errorf("with no %s a restart meets %v", want, h.CheckSetUp())
		}
	}
}

type namedAgent struct{ restart.Agent }

func (namedAgent) Observe(context.Context) (change.AgentView, error) {
	return change.AgentView{Hostname: "hostname"}, nil
}

func TestGatesAreToldTheNameThatAttrctlUses(t *testing.T) {
	c := Config{StateDir: t.TempDir()}
	named := func(want string) {
		t.Helper()
		if got, err := c.nodeName(t.Context(), namedAgent{}); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	named("hostname")
	c.Name = "configured"
	named("configured")
	c.Name = ""
	if err := c.writeCredential(credential{Version: credentialVersion, Name: "enrolled"}); err != nil {
		t.Fatal(err)
	}
	named("enrolled")
}
