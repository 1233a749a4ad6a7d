//go:build unix

package confine

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPublicFileInAnotherUsersPrivateDirectoryIsRefused(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"public/in", "private/in"} {
		file := filepath.Join(root, name, "s.csv")
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		check(t, os.WriteFile(file, nil, 0o644))
		for ; file != filepath.Dir(root); file = filepath.Dir(file) {
			check(t, os.Chmod(file, 0o755))
		}
	}
	check(t, os.Chmod(filepath.Join(root, "private"), 0o700))
	check(t, os.Symlink("private/in", filepath.Join(root, "link")))
	nobodys := filepath.Join(root, "deleted")
	for _, c := range []struct {
		below, sub, sandbox, name string
		opens                     bool
	}{
		{"", "", nobodys, "public/in/s.csv", true},
		{"", "", nobodys, "private/in/s.csv", false},
		{"", "", nobodys, "link/s.csv", false},
		{"private", "", nobodys, "in/s.csv", false},
		{"", "private", nobodys, "private/in/s.csv", true},
		{"", "", root, "private/in/s.csv", true},
	} {
		dir, err := Open(filepath.Join(root, c.below), c.sub, c.sandbox)
		check(t, err)
		file, _, err := dir.OpenFile(c.name)
		if (err == nil) != c.opens {
			t.Errorf("%+v: %v", c, err)
		}
		if err == nil {
			check(t, file.Close())
		}
		check(t, dir.Close())
	}
}
