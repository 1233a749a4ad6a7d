//go:build unix

package install

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kardianos/service"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A machine is a directory for service files, with tools that only note their calls.
type machine struct {
	t       *testing.T
	dir     string
	version string
	running bool
	calls   []string
}

var usual = Spec{Program: "/opt/bin/nodeagent", Config: linuxConfig, AgentUnit: "mesos-slave.service"}

const dropInPath = "mesos-slave.service.d/" + dropInName

func newMachine(t *testing.T) *machine { return &machine{t: t, dir: t.TempDir(), version: "252"} }

func (m *machine) systemd() systemd {
	return systemd{m.script(unit), []string{filepath.Join(m.dir, "packaged")}, m.run}
}

func (m *machine) script(name string) script {
	path := filepath.Join(m.dir, name)
	return script{path, "text", func(c service.Config) (registrar, error) { return file{path, c.Option["text"].(string)}, nil }}
}

// A file is a registrar that, like the real one, will not overwrite.
type file struct{ path, text string }

func (f file) Uninstall() error { return os.Remove(f.path) }

func (f file) Install() error {
	if exists(f.path) {
		return os.ErrExist
	}
	return os.WriteFile(f.path, []byte(f.text), 0o644)
}

func (m *machine) run(_ context.Context, argv ...string) (string, error) {
	switch last := argv[len(argv)-1]; {
	case last == "--version":
		return "systemd " + m.version + " (x)\n+PAM\n", nil
	case last == "onestatus" && !m.running:
		return "", errors.New("not running")
	case last == "onestatus":
		return "", nil
	case last == "onestart" || last == "onestop":
		m.running = last == "onestart"
	}
	m.calls = append(m.calls, strings.TrimPrefix(strings.Join(argv, " "), "systemctl --no-ask-password "))
	return "", nil
}

func (m *machine) called(want ...string) {
	m.t.Helper()
	if !slices.Equal(m.calls, want) {
		m.t.Errorf("the calls were %q, want %q", m.calls, want)
	}
	m.calls = nil
}

func (m *machine) write(name, text string) {
	must(m.t, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o644))
}

// holds fails unless the file has text in it, or for no text, is absent.
func (m *machine) holds(name, text string) {
	m.t.Helper()
	data, err := os.ReadFile(filepath.Join(m.dir, name))
	if text == "" && !errors.Is(err, os.ErrNotExist) || !strings.Contains(string(data), text) {
		m.t.Errorf("%s should hold %q: %v\n%s", name, text, err, data)
	}
}

func (m *machine) install(sys System, s Spec) string {
	m.t.Helper()
	notes, err := sys.Install(m.t.Context(), s)
	must(m.t, err)
	return strings.Join(notes, "\n")
}

func idle() (string, error) { return "", nil }

func TestInstallRestartsNodeagentOnlyForANewUnitAndNeverTheAgent(t *testing.T) {
	m := newMachine(t)
	m.install(m.systemd(), usual)
	m.holds(unit, "ExecStart=/opt/bin/nodeagent run --config "+linuxConfig+"\n")
	m.holds(dropInPath, " /opt/bin/nodeagent prestart --config "+linuxConfig+"\n")
	m.called("daemon-reload", "enable "+unit, "restart "+unit)

	m.install(m.systemd(), usual)
	m.called("daemon-reload", "enable "+unit, "start "+unit)

	m.install(m.systemd(), Spec{Program: usual.Program, Config: "/srv/n.yaml", AgentUnit: "dcos-mesos-slave.service"})
	m.holds(unit, "--config /srv/n.yaml\n")
	m.holds("dcos-"+dropInPath, "--config /srv/n.yaml\n")
	m.holds("mesos-slave.service.d", "")
	m.called("daemon-reload", "enable "+unit, "restart "+unit)
}

func TestUninstallLeavesOnlyTheSitesFiles(t *testing.T) {
	m := newMachine(t)
	m.install(m.systemd(), usual)
	m.write("mesos-slave.service.d/override.conf", "theirs")
	m.calls = nil
	for range 2 {
		must(t, Uninstall(t.Context(), m.systemd(), idle))
	}
	m.called("stop "+unit, "daemon-reload", "daemon-reload")
	m.holds(unit, "")
	m.holds(dropInPath, "")
	m.holds("mesos-slave.service.d/override.conf", "theirs")
}

func TestAPackagedUnitIsOnlyEnabledAndStarted(t *testing.T) {
	m := newMachine(t)
	m.install(m.systemd(), usual)
	m.write("packaged", unitFile)
	m.install(m.systemd(), usual)
	m.holds(unit, "")
	m.holds(dropInPath, dropInFile)

	m.calls = nil
	m.install(m.systemd(), usual)
	must(t, Uninstall(t.Context(), m.systemd(), idle))
	m.called("daemon-reload", "enable "+unit, "start "+unit, "stop "+unit, "disable "+unit, "daemon-reload")
	m.holds("packaged", unitFile)
}

func TestTheSitesOwnUnitIsNeverTouched(t *testing.T) {
	m := newMachine(t)
	m.write(unit, "theirs")
	if notes := m.install(m.systemd(), usual); !strings.Contains(notes, "left as it is") {
		t.Errorf("the notes are %q", notes)
	}
	must(t, Uninstall(t.Context(), m.systemd(), idle))
	m.holds(unit, "theirs")
}

func TestOldSystemdGetsADropInThatItCanRead(t *testing.T) {
	m := newMachine(t)
	m.version = "219"
	m.install(m.systemd(), usual)
	m.holds(dropInPath, "ExecStartPre=-/usr/bin/env ")
}

func TestWhatCannotBeInstalledIsRefusedBeforeAnyChange(t *testing.T) {
	for want, s := range map[string]Spec{
		"not plain text":        {Program: linuxProgram, Config: "/etc/a\nExecStart=/bin/true"},
		"cannot run a program":  {Program: `/opt/it's/nodeagent`, Config: linuxConfig},
		"move the config there": {Program: linuxProgram, Config: "/srv/n.yaml"},
	} {
		m := newMachine(t)
		if s.Config == "/srv/n.yaml" {
			m.write("packaged", unitFile)
		}
		if _, err := m.systemd().Install(t.Context(), s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Install(%+v) = %v", s, err)
		}
		m.called()
		m.holds(unit, "")
	}
}

func TestUninstallStrandsNoChange(t *testing.T) {
	for begunAt, calls := range [][]string{nil, {"stop " + unit, "start " + unit}} {
		m := newMachine(t)
		m.install(m.systemd(), usual)
		m.calls = nil
		answers := []string{"", "op-1"}[1-begunAt:]
		err := Uninstall(t.Context(), m.systemd(), func() (id string, _ error) {
			id, answers = answers[0], answers[1:]
			return id, nil
		})
		if !errors.Is(err, UnfinishedError("op-1")) {
			t.Errorf("Uninstall = %v", err)
		}
		m.called(calls...)
		m.holds(dropInPath, "prestart")
	}
}

func TestRCDInstallAndUninstallCanBeRepeated(t *testing.T) {
	m := newMachine(t)
	sys := rcd{m.script(Name), m.run}
	for range 2 {
		m.install(sys, usual)
	}
	m.holds(Name, "program=/opt/bin/nodeagent\n")
	m.called("sysrc nodeagent_enable=YES", "service nodeagent onestart", "sysrc nodeagent_enable=YES")
	for range 2 {
		must(t, Uninstall(t.Context(), sys, idle))
	}
	m.holds(Name, "")
	m.called("service nodeagent onestop", "sysrc -i -x nodeagent_enable", "sysrc -i -x nodeagent_enable")
}
