//go:build long

package e2e

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
)

// A writeFault makes writes to one directory fail for real, and returns the cure.
type writeFault func() (cure func())

// mountOver moves what dir holds onto a small tmpfs at the same place.
func mountOver(t testing.TB, dir string) error {
	t.Helper()
	if runtime.GOOS != "linux" {
		return errors.ErrUnsupported
	}
	check(t, os.MkdirAll(dir, 0o755))
	saved := t.TempDir()
	check(t, system("cp", "-pPR", dir+"/.", saved))
	if err := system("mount", "-t", "tmpfs", "-o", "size=2m,mode=755", "tmpfs", dir); err != nil {
		return err
	}
	t.Cleanup(func() { check(t, system("umount", "-l", dir)) })
	check(t, system("cp", "-pPR", saved+"/.", dir))
	return nil
}

func system(program string, args ...string) error {
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(out)))
	}
	return nil
}

// fullDisk prepares dir to run out of space.
func fullDisk(t testing.TB, dir string) writeFault {
	t.Helper()
	if err := mountOver(t, dir); err != nil {
		t.Skipf("a full disk takes a tmpfs of its own: %v", err)
	}
	return func() func() {
		// With no name, the filler cannot be taken for a flag.
		filler, err := os.CreateTemp(dir, ".filler")
		check(t, err)
		check(t, os.Remove(filler.Name()))
		for block := make([]byte, 4096); err == nil; {
			_, err = filler.Write(block)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
		return sync.OnceFunc(func() { check(t, filler.Close()) })
	}
}

// readOnly prepares dir to refuse writes.
func readOnly(t testing.TB, dir string) writeFault {
	t.Helper()
	err := mountOver(t, dir)
	if err != nil && os.Geteuid() == 0 {
		t.Skipf("permissions do not bind root, so this takes a tmpfs of its own: %v", err)
	}
	chmod := func(mode fs.FileMode) error {
		return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err != nil || !d.IsDir() {
				return err
			}
			return os.Chmod(path, mode)
		})
	}
	lock, unlock := func() error { return chmod(0o555) }, func() error { return chmod(0o755) }
	if err == nil {
		// A remount in place is refused while any file is open for writing.
		lock = func() error { return system("mount", "--bind", "-o", "ro", dir, dir) }
		unlock = func() error { return system("umount", "-l", dir) }
	}
	return func() func() {
		check(t, lock())
		cure := sync.OnceFunc(func() { check(t, unlock()) })
		t.Cleanup(cure)
		return cure
	}
}

// checkpointDirectory returns the directory of slave.info. What the agent itself writes
// at each start is linked out of it first: an agent that cannot write there
// aborts, whatever we do.
func (h *host) checkpointDirectory() string {
	t := h.site.t
	// The agent opens its registry just after it has registered, and aborts if that
	// moves meanwhile. This route is a 503 before then, and waits for the opening.
	eventually(t, "the agent has opened its registry", func() bool {
		resp, err := http.Get(h.URL + "/api/v1/resource_provider")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode != http.StatusServiceUnavailable
	})
	dir := filepath.Join(h.WorkDir, "meta", "slaves", h.id)
	for _, name := range []string{"frameworks", "resource_provider_registry"} {
		from, to := filepath.Join(dir, name), filepath.Join(h.Dir, name)
		check(t, os.MkdirAll(from, 0o755))
		check(t, os.Rename(from, to))
		check(t, os.Symlink(to, from))
	}
	return dir
}
