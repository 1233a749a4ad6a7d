//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestPermIsOnlyForNewFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "credential")
	for _, perm := range []fs.FileMode{0o460, 0o644} {
		must(t, Write(path, []byte("x"), perm))
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode() != 0o460 {
			t.Errorf("after a write with %v the mode is %v", perm, info.Mode())
		}
	}
}

func TestWriteKeepsOwner(t *testing.T) {
	uid, gid := 1234, 5678
	if os.Geteuid() != 0 {
		groups, err := os.Getgroups()
		must(t, err)
		uid, gid = os.Geteuid(), os.Getegid()
		for _, g := range groups {
			if g != os.Getegid() {
				gid = g
			}
		}
	}
	path := filepath.Join(t.TempDir(), "credential")
	must(t, os.WriteFile(path, nil, 0o640))
	if err := os.Chown(path, uid, gid); err != nil {
		t.Skip("cannot give a file away:", err)
	}
	must(t, Write(path, []byte("x"), 0o644))
	info, err := os.Stat(path)
	must(t, err)
	if got := info.Sys().(*syscall.Stat_t); int(got.Uid) != uid || int(got.Gid) != gid {
		t.Errorf("owner is %d:%d, want %d:%d", got.Uid, got.Gid, uid, gid)
	}
}

func TestWriteGoesThroughSymlinks(t *testing.T) {
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "sub", "target")
	must(t, os.Mkdir(filepath.Dir(target), 0o755))
	must(t, os.Symlink("sub/next", link))
	must(t, os.Symlink("target", filepath.Join(dir, "sub", "next")))
	for _, data := range []string{"while it dangles", "once it exists"} {
		must(t, Write(link, []byte(data), 0o644))
		wantContents(t, target, data)
		_, err := os.Readlink(link)
		must(t, err)
	}
}

func TestWriteRefusesSymlinkLoop(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink("link", link))
	if err := Write(link, nil, 0o644); err == nil {
		t.Error("a loop was written to")
	}
}
