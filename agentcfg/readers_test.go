package agentcfg_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/internal/testing/needs"
)

// A reader is a real program that reads one dialect. Given files, it prints
// MESOS_HOSTNAME, MESOS_ZK_SESSION_TIMEOUT and a NUL after each, file by file.
// Mesos takes any text for the first, so it stands in for every flag.
type reader struct {
	name, dialect string
	argv          []string
}

const (
	sourceEach = `for f; do (set -a; . "$f"; printf '%s\0' "$MESOS_HOSTNAME" "$MESOS_ZK_SESSION_TIMEOUT"); done`

	// systemd loads an EnvironmentFile= with this function of its library.
	loadEnvFile = `
import ctypes, glob, itertools, sys
library = glob.glob("/usr/lib*/systemd/libsystemd-shared-*.so") + glob.glob("/usr/lib/*/systemd/libsystemd-shared-*.so")
if not library: sys.exit(77)
systemd = ctypes.CDLL(library[0])
for path in sys.argv[1:]:
    entries = ctypes.POINTER(ctypes.c_char_p)()
    assert systemd.load_env_file(None, path.encode(), ctypes.byref(entries)) == 0, path
    env = dict(e.split(b"=", 1) for e in itertools.takewhile(bool, entries or []))
    sys.stdout.buffer.write(env.get(b"MESOS_HOSTNAME", b"") + b"\0" + env.get(b"MESOS_ZK_SESSION_TIMEOUT", b"") + b"\0")
`
	dotSourceEach = `
$out = [Console]::OpenStandardOutput()
foreach ($f in $args) {
	$env:MESOS_HOSTNAME = $env:MESOS_ZK_SESSION_TIMEOUT = $null
	. $f
	$bytes = [Text.Encoding]::UTF8.GetBytes($env:MESOS_HOSTNAME + [char]0 + $env:MESOS_ZK_SESSION_TIMEOUT + [char]0)
	$out.Write($bytes, 0, $bytes.Length)
}`
)

var readers = []reader{
	{"bash", "shell", []string{"bash", "-c", sourceEach, "bash"}},
	{"dash", "shell", []string{"dash", "-c", sourceEach, "dash"}},
	{"systemd", "systemd", []string{"python3", "-c", loadEnvFile}},
	{"pwsh", "powershell", []string{"pwsh", "-NoProfile", "-NonInteractive", "-CommandWithArgs", dotSourceEach}},
}

// read returns the two values that each file gives.
func (r reader) read(t *testing.T, paths []string) []string {
	cmd := exec.Command(r.argv[0], append(r.argv[1:], paths...)...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off"), &stderr
	out, err := cmd.Output()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == 77 {
		if runtime.GOOS == "linux" && r.name != "pwsh" {
			needs.Found(t, r.name, err)
		}
		t.Skipf("%s is not installed: %v", r.name, err)
	}
	values := strings.Split(string(out), "\x00")
	if err != nil || stderr.Len() > 0 || len(values) != 2*len(paths)+1 {
		t.Fatalf("%s gave %d values for %d files (%v): %s", r.name, len(values)-1, len(paths), err, &stderr)
	}
	return values
}

func joined(most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(s []string) string { return strings.Join(s, "") })
}

var awkwardText = joined(8, "a", "rack:", ";", " ", "\t", "\n", "\r", "'", `"`, `\`, "\\\n", "`", "$", "$(id)", "`id`", "${HOME}", "$env:PATH",
	"%h", "%%", "#", "<#", "~", "*", "!", "&", "|", "=", "@", "{a,b}", "[1-2]", "‘", "’", "‚", "‛", "“", "”", "„", "é", "Ñ", "中", "🙂", "\x1b", "\x7f")

// handWritten returns files that set both variables, most of them validly.
func handWritten(dialect string) *rapid.Generator[string] {
	before, after := "export MESOS_HOSTNAME=", "MESOS_ZK_SESSION_TIMEOUT=1secs"
	value := joined(3, "a", "'b c'", `"d;e"`, `"\$f\g\""`, `\ `, "\\\n", "'\n'", "\"h\\\ni\"", "''", "j#", "é", "{k,l}")
	rest, end := joined(1, " # it's", " ", ";"), rapid.Just("\n")
	switch dialect {
	case "systemd":
		before, rest, end = " MESOS_HOSTNAME =", joined(3, " ", "\t", `\`, "'", `"`, ";", "#", "$"), rapid.SampledFrom([]string{"\n", "\r\n", "\r"})
	case "powershell":
		before, after = "$env:MESOS_HOSTNAME = ", "$env:MESOS_ZK_SESSION_TIMEOUT='1secs'"
		value = rapid.SampledFrom([]string{"'a''b'", "‘a’‘b'", "\"a`t`q`$\"\"$ $\"", "“a”“b\"", "5", "@'\r\n'a\r\n'@", "@\"\na\"\n\"@", "'\n'", "$null", "`\n'a'"})
		rest, end = joined(1, " # it's", "#'", ";", " <# ' #>", "; $a = \"$('\"')\""), rapid.SampledFrom([]string{"\n", "\r\n", "\r"})
	}
	return rapid.Custom(func(t *rapid.T) string {
		text, end := "", end.Draw(t, "line end")
		for range rapid.IntRange(0, 2).Draw(t, "assignments") {
			text += before + value.Draw(t, "value") + rest.Draw(t, "rest") + end
		}
		text += after + joined(1, end).Draw(t, "last line end")
		if dialect != "powershell" {
			return text
		}
		return rapid.SampledFrom([]string{text, "\ufeff" + text, inUTF16(binary.LittleEndian, text), inUTF16(binary.BigEndian, text)}).Draw(t, "encoding")
	})
}

// The values are drawn from fixed seeds first, so that one process reads them all.
func TestRealReadersAgree(t *testing.T) {
	const samples = 200
	for _, r := range readers {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			root := newHost(t, flagDir, nil).root
			var paths, want []string
			add := func(data string) agentcfg.Layout {
				name := fmt.Sprint(len(paths), ".ps1")
				must(t, os.WriteFile(filepath.Join(root, name), []byte(data), 0o644))
				return envFiles(agentcfg.EnvFiles{Dialect: r.dialect, Path: name})(root)
			}
			expect := func(hostname string, before agentcfg.Flags) {
				paths = append(paths, filepath.Join(root, fmt.Sprint(len(paths), ".ps1")))
				want = append(want, hostname, before["zk_session_timeout"].Value)
			}
			files := handWritten(r.dialect)
			for seed := range samples {
				layout, value := add(files.Example(seed)), awkwardText.Example(seed)
				flags, err := layout.Read()
				if _, known := flags["zk_session_timeout"]; err != nil || !known || layout.RemovedBy("hostname").IsZero() {
					continue // the layout does not claim to know what this file gives
				}
				expect(flags["hostname"].Value, flags)
				changes, err := layout.Edit(set("hostname=" + value))
				if err != nil {
					t.Fatalf("set %q in %q: %v", value, files.Example(seed), err)
				}
				for _, f := range changes {
					add(string(f.Data))
					expect(value, flags)
				}
			}
			if len(paths) < samples {
				t.Fatalf("only %d files could be checked", len(paths))
			}
			got := r.read(t, paths)
			for i := range want {
				if got[i] != want[i] {
					data, _ := os.ReadFile(paths[i/2])
					t.Errorf("%q gives %q, want %q", data, got[i], want[i])
				}
			}
			t.Logf("compared %d files", len(paths))
		})
	}
}

// FuzzEnvFile checks that any file is either refused or edited so that it gives
// the value, with every other flag as it was.
func FuzzEnvFile(f *testing.F) {
	dialects := []string{"shell", "systemd", "powershell"}
	for i, dialect := range dialects {
		for seed := range 5 {
			f.Add(uint8(i), handWritten(dialect).Example(seed), awkwardText.Example(seed))
		}
	}
	f.Fuzz(func(t *testing.T, dialect uint8, text, value string) {
		if strings.Contains(text, "/") {
			t.Skip("it might name a file outside the test's directory")
		}
		h := newHost(t, envFile(dialects[int(dialect)%len(dialects)]), tree{"env": text})
		before, readErr := h.Read()
		files, err := h.Edit(set("hostname=" + value))
		if readErr != nil || err != nil {
			return
		}
		for _, file := range files {
			must(t, os.WriteFile(file.Path, file.Data, 0o644))
		}
		after := h.values()
		same(t, value, after["hostname"])
		for name, flag := range before {
			if name != "hostname" {
				same(t, flag.Value, after[name])
			}
		}
	})
}
