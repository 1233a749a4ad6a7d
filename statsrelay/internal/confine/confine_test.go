package confine

import (
	"os"
	"path/filepath"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// This matters on Windows, where os.Open would forbid the last two.
func TestAnOpenFileCanBeWrittenRenamedAndDeleted(t *testing.T) {
	root := t.TempDir()
	first, second := filepath.Join(root, "a"), filepath.Join(root, "b")
	check(t, os.WriteFile(first, []byte("1"), 0o644))
	dir, err := Open(root, "", root)
	check(t, err)
	defer dir.Close()
	file, id, err := dir.OpenFile("a")
	check(t, err)
	defer file.Close()

	check(t, os.WriteFile(first, []byte("2"), 0o644))
	check(t, os.Rename(first, second))
	renamed, same, err := dir.OpenFile("b")
	check(t, err)
	check(t, renamed.Close())
	if same != id {
		t.Errorf("a rename changed the ID from %+v to %+v", id, same)
	}
	check(t, os.Remove(second))
}
