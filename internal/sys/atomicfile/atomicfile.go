// Package atomicfile changes files so that a crash or a power cut leaves
// either the old contents or the new, and never a part of them.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path, or the file that a symlink there leads to.
// Who may use the file is as [Stage] says. The temporary copy lies beside it, so
// this is not for a directory in which every file has a meaning.
func Write(path string, data []byte, perm fs.FileMode) error {
	path, err := Target(path)
	if err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(path), ".tmp-"+rand.Text())
	if err := Stage(temp, path, data, perm); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err := Rename(temp, path); err != nil {
		os.Remove(temp)
		return err
	}
	return nil
}

// Target returns the file that a write to path would reach once symlinks are
// followed. That file need not exist, but its directory must.
func Target(path string) (string, error) {
	for {
		target, err := filepath.EvalSymlinks(path) // also refuses a loop
		if !errors.Is(err, fs.ErrNotExist) {
			return target, err
		}
		dir, name := filepath.Split(path)
		if dir, err = filepath.EvalSymlinks(dir + "."); err != nil {
			return "", err
		}
		link, err := os.Readlink(path)
		if err != nil {
			return filepath.Join(dir, name), nil //nolint:nilerr // no link here, so the file is just absent
		}
		if path = link; !filepath.IsAbs(link) {
			path = dir + string(filepath.Separator) + link // Join would cancel ".." against a symlink
		}
	}
}

// MkdirInheriting makes a private directory, unless it is there, in which a new
// file gets the group, ACL and SELinux label that it would get in the parent.
func MkdirInheriting(dir string) error {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		return nil
	}
	// The system hands down the group and the default ACL. A policy may give a
	// directory another label than its parent's.
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := copyLabel(dir, filepath.Dir(dir)); err != nil {
		os.Remove(dir)
		return err
	}
	return nil
}

// Stage writes and syncs the file staged, ready to be renamed over like. It gets
// the owner, mode, ACL and SELinux label of like. If like is absent it gets perm,
// whatever the umask, and what its directory hands down. Whatever was at staged is
// replaced, and nothing is left there after an error.
func Stage(staged, like string, data []byte, perm fs.FileMode) error {
	old, err := os.Stat(like)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Remove(staged); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if old != nil {
		perm = 0o600 // until it has the old file's
	}
	f, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	switch {
	case err != nil:
	case old != nil:
		err = copyAccess(f, like, old)
	case !hasDefaultACL(filepath.Dir(staged)): // which takes the place of the umask
		err = f.Chmod(perm)
	}
	if err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		os.Remove(staged)
		return err
	}
	return nil
}

func copyAccess(f *os.File, like string, old fs.FileInfo) error {
	// The owner goes first, because changing it clears the set-ID bits.
	if err := copyOwner(f, old); err != nil {
		return err
	}
	if err := copyLabel(f.Name(), like); err != nil {
		return err
	}
	if err := copyACL(f.Name(), like); err != nil {
		return err
	}
	return f.Chmod(old.Mode())
}

// Rename moves from over to, and syncs the directory of to.
func Rename(from, to string) error {
	if err := pastReaders(to, func() error { return os.Rename(from, to) }); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

// Remove deletes path and syncs its directory. An absent file is fine.
func Remove(path string) error {
	err := pastReaders(path, func() error { return os.Remove(path) })
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		// An earlier run may have removed the file and died before the sync.
		err = syncDir(filepath.Dir(path))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
