package facts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/attrctl/attrctl/attributes"
)

func directory(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestHostWithNoDirectoryHasItsSystemsFacts(t *testing.T) {
	got, err := Gather(filepath.Join(t.TempDir(), "absent"))
	if err != nil || got["os"] != runtime.GOOS || got["arch"] != runtime.GOARCH {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := os.Stat("/etc/os-release"); (err == nil || runtime.GOOS == "windows") && got["distro"] == "" {
		t.Errorf("no distribution in %v", got)
	}
}

func TestKernelIsTheRunningRelease(t *testing.T) {
	want, err := exec.CommandContext(t.Context(), "uname", "-r").Output()
	if err != nil {
		t.Skip(err)
	}
	if got, _ := Gather(t.TempDir()); got["kernel"] != strings.TrimSpace(string(want)) {
		t.Errorf("got %v, want the kernel %s", got, want)
	}
}

func TestFilesAreReadHoweverTheyWereSaved(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("gpu=a100\r\nzone=eu-1\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"gpu=a100\nzone=eu-1", "\ufeffgpu=a100\r\nzone=eu-1\r\n", "gpu=a100\rzone=eu-1\r", wide,
		"# hardware\n\n  gpu = \"a100\"\t\nzone='eu-1'\ngpu=a100\n",
	} {
		got, err := Gather(directory(t, map[string]string{"site": text}))
		if err != nil || got["gpu"] != "a100" || got["zone"] != "eu-1" {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestLaterFileWinsAndLeftoversAreIgnored(t *testing.T) {
	got, err := Gather(directory(t, map[string]string{
		"10-site": "zone=a\ndistro=ours", "20-host": "zone=b", "20-host.bak": "zone=c", "20-host~": "zone=d", ".20-host.swp": "\x00", "30.dpkg-old": "zone=e",
	}))
	if err != nil || got["zone"] != "b" || got["distro"] != "ours" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFaultyFileIsNamedAndTheOthersCount(t *testing.T) {
	var many strings.Builder
	for i := range attributes.MaxFacts {
		fmt.Fprintf(&many, "f%d=x\n", i)
	}
	for text, want := range map[string]string{
		"gpu: a100":          "line 2 is not key=value",
		"gpu=a100 # the new": "line 2: put the comment",
		"gpu=a\ngpu=b":       `line 3 gives "gpu" a second value`,
		"gpu=a;b":            `line 2: attribute "gpu"`,
		"fact.os=linux":      "line 2: \"fact.os\" is how selectors ask",
		many.String():        "may have 64 facts",
	} {
		got, err := Gather(directory(t, map[string]string{"a": "zone=a", "faulty": "own=x\n" + text}))
		if err == nil || !strings.Contains(err.Error(), "faulty: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gave error %v, want %q", text, err, want)
		}
		if got["zone"] != "a" || got["own"] != "" {
			t.Errorf("%.20q left %v", text, got)
		}
	}
}
