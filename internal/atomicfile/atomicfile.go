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
// An existing file keeps its owner and mode; a new one gets perm.
func Write(path string, data []byte, perm fs.FileMode) error {
	path, err := Target(path)
	if err != nil {
		return err
	}
	// mesos-init-wrapper makes a flag of every file whose name has no leading dot.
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
// followed. That file need not exist, but its folder must.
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

// Stage writes and syncs the file staged, ready to be renamed over like. It
// gets the owner and mode of like, or perm if like is absent. Whatever was at
// staged is replaced, and nothing is left there after an error.
func Stage(staged, like string, data []byte, perm fs.FileMode) error {
	old, err := os.Stat(like)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Remove(staged); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(f, old, data, perm), f.Close()); err != nil {
		os.Remove(staged)
		return err
	}
	return nil
}

func fill(f *os.File, old fs.FileInfo, data []byte, perm fs.FileMode) error {
	if _, err := f.Write(data); err != nil {
		return err
	}
	if old != nil {
		// The owner goes first, because changing it clears the set-ID bits.
		if err := copyOwner(f, old); err != nil {
			return err
		}
		perm = old.Mode()
	}
	if err := f.Chmod(perm); err != nil {
		return err
	}
	return f.Sync()
}

// Rename moves from over to, and syncs the folder of to.
func Rename(from, to string) error {
	if err := pastReaders(to, func() error { return os.Rename(from, to) }); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

// Remove deletes path and syncs its folder. An absent file is fine.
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
