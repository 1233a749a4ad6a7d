//go:build unix

package fix

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, text string, mode os.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if string(data) != text || info.Mode().Perm() != mode {
		t.Errorf("%s holds %q with mode %v, want %q with %v", path, data, info.Mode(), text, mode)
	}
}

// sample creates a file in a new directory, and edits a script through a link.
func sample(t *testing.T) (f Fix, dir string) {
	dir = t.TempDir()
	must(t, os.WriteFile(dir+"/real", []byte("a\nold\nb\n"), 0o700))
	must(t, os.Symlink("real", dir+"/start"))
	return Fix{Edits: []Edit{
		{Path: dir + "/etc/mesos/attributes", Why: []string{"hold them"}, New: "rack:\x1b[2J"},
		{Path: dir + "/start", Why: []string{"use it"}, Exists: true, Old: "a\nold\nb\n", New: "a\nnew\nb\n"},
	}}, dir
}

func TestEditsKeepACopyAndTheFilesModeAndLink(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	f, dir := sample(t)
	backups, err := f.Apply(t.Context(), t.TempDir())
	if must(t, err); len(backups) != 1 {
		t.Fatalf("the copies are %q", backups)
	}
	holds(t, backups[0], "a\nold\nb\n", 0o600)
	holds(t, dir+"/real", "a\nnew\nb\n", 0o700)
	holds(t, dir+"/etc/mesos/attributes", "rack:\x1b[2J", 0o644)
	if info, err := os.Stat(dir + "/etc"); err != nil || info.Mode().Perm() != 0o755 {
		t.Errorf("the agent's user may not enter the new directory: %v, %v", info, err)
	}
}

func TestNothingIsWrittenUnlessAllCanBe(t *testing.T) {
	for name, spoil := range map[string]func(dir string) error{
		"an edit since it was shown": func(dir string) error { return os.WriteFile(dir+"/real", []byte("theirs"), 0o700) },
		"a file that has gone":       func(dir string) error { return os.Remove(dir + "/real") },
		"no room for the copy":       func(dir string) error { return os.WriteFile(dir+"/backup", nil, 0o600) },
	} {
		f, dir := sample(t)
		must(t, spoil(dir))
		if _, err := f.Apply(t.Context(), filepath.Join(dir, "backup")); err == nil || exists(dir+"/etc") {
			t.Errorf("with %s, the first edit was made: %v", name, err)
		}
	}
}

func TestShowGivesOnlyTheLinesThatChange(t *testing.T) {
	f, dir := sample(t)
	var out strings.Builder
	f.Show(&out)
	want := "Create D/etc/mesos/attributes, to hold them:\n  + rack:\\x1b[2J\n\nEdit D/start, to use it:\n  - old\n  + new\n\n"
	if got := strings.ReplaceAll(out.String(), dir, "D"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
