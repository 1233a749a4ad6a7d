package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantContents(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func wantEntries(t *testing.T, dir string, want int) {
	t.Helper()
	got, err := os.ReadDir(dir)
	if err != nil || len(got) != want {
		t.Errorf("directory holds %v (%v), want %d entries", got, err, want)
	}
}

func TestWriteCreatesThenReplaces(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "port")
	for _, data := range []string{"5051\n", "80", ""} {
		must(t, Write(path, []byte(data), 0o644))
		wantContents(t, path, data)
		wantEntries(t, dir, 1)
	}
}

func TestFailedWriteLeavesNoTempFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "attributes")
	must(t, os.Mkdir(path, 0o755))
	if err := Write(path, []byte("x"), 0o644); err == nil {
		t.Error("a directory was overwritten")
	}
	wantEntries(t, dir, 1)
}

func TestStageChangesNothingUntilRename(t *testing.T) {
	dir := t.TempDir()
	path, staged := filepath.Join(dir, "port"), filepath.Join(dir, ".port")
	must(t, os.WriteFile(path, []byte("old"), 0o644))
	must(t, os.WriteFile(staged, []byte("left by a crash"), 0o644))
	must(t, Stage(staged, path, []byte("new"), 0o644))
	wantContents(t, path, "old")
	must(t, Rename(staged, path))
	wantContents(t, path, "new")
	wantEntries(t, dir, 1)
}

func TestRemoveCanBeRepeated(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "port")
	must(t, os.WriteFile(path, nil, 0o644))
	must(t, Remove(path))
	must(t, Remove(path))
	must(t, Remove(filepath.Join(dir, "absent", "port")))
	wantEntries(t, dir, 0)
}
