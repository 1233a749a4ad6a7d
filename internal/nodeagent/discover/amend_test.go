package discover

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAConfigGainsWhatItLacksAndKeepsTheRest(t *testing.T) {
	broken := scripted("mesos-slave '"+literal+"'", literal).behindScript()
	before, after := Decide(broken, toServer, Reply{}), Decide(broken.fixed(t), toServer, Reply{})
	const layout = "config:\n  layout: files\n  attributes: " + attributesFile + "\n  sources:\n    - /start\n"
	const unit = "service:\n  manager: systemd\n  name: m\n"
	indent := func(by, text string) string {
		return by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
	}
	head, _, _ := strings.Cut(before.Text, "  # TO DO")
	for old, want := range map[string]string{
		before.Text + "\nname: 007 # ours\n":                                                head + indent("  ", layout+unit) + "\nname: 007 # ours\n",
		"agent:\r\n    work_dir: /w\r\nname: a\r\n":                                         "agent:\r\n    work_dir: /w\r\n" + indent("    ", layout+unit) + "name: a\r\n",
		"agent:\n  work_dir: /w":                                                            "agent:\n  work_dir: /w\n" + indent("  ", layout+unit),
		"agent:\n  config:\n    layout: flagdir\n    path: /p\n  service: {manager: rcd}\n": "agent:\n" + indent("  ", layout) + "  service: {manager: rcd}\n",
		"agent: {work_dir: /w}\n":                                                           "",
	} {
		path := filepath.Join(t.TempDir(), "nodeagent.yaml")
		if err := os.WriteFile(path, []byte(old), 0o600); err != nil {
			t.Fatal(err)
		}
		d := after
		if err := d.Amend(path, before); (err != nil) != (want == "") || err == nil && d.Text != want {
			t.Errorf("%s\nbecame (%v):\n%s\nwant:\n%s", old, err, d.Text, want)
		}
	}
}

func TestFlagsThatContradictAConfigAreNotDropped(t *testing.T) {
	c := load(t, Decide(mesosphere(files{}), toServer, Reply{}))
	for want, all := range map[bool][]Given{true: {{}, toServer}, false: {{Name: "other"}, {Servers: []string{"http://other"}}, {JoinTokenFile: "/t"}}} {
		for _, g := range all {
			if _, got := g.Within(c); got != want {
				t.Errorf("%+v is within the config: %v", g, got)
			}
		}
	}
}
