package swap

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/attrctl/attrctl/internal/sys/atomicfile"
)

// Staged names a copy of path, in a hidden subdirectory of path's own. That is on
// the same file system, and out of every wrapper's sight: Apache's takes all but
// dot files for flags, and clusterd's all but directories and links.
func Staged(path string, to Side) string {
	return filepath.Join(filepath.Dir(path), ".nodeagent-"+string(to), filepath.Base(path))
}

// beside names a hidden neighbor of path. The link to the agent's ID is set aside
// there, and the journal of an earlier release has its copies there.
func beside(path string, to Side) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".nodeagent-"+string(to))
}

// stage syncs one side to disk, with the owner, mode, ACL and label of like.
func (s File) stage(to Side, like string) error {
	if !s.at(to).Exists {
		return nil
	}
	return stageCopy(Staged(s.Path, to), like, s.at(to).Data, s.Perm)
}

func stageCopy(path, like string, data []byte, perm fs.FileMode) error {
	if err := atomicfile.MkdirInheriting(filepath.Dir(path)); err != nil {
		return err
	}
	return atomicfile.Stage(path, like, data, perm)
}

// restage takes the copies that lie beside the file out of the wrapper's sight.
// One for which there is no room stays, and put can still use it.
func (s File) restage() {
	for _, to := range []Side{Old, New} {
		found, like := beside(s.Path, to), s.Path
		if !exists(found) {
			continue
		}
		if !exists(like) {
			like = found // which has the owner and mode of the file that was removed
		}
		if s.stage(to, like) == nil {
			os.Remove(found)
		}
	}
	os.Remove(beside(s.Path, Scratch))
}

// replace is atomicfile.Write through a staged copy. That has a known name, so
// what a crash leaves is found again. It needs the host lock.
func replace(path string, data []byte, perm fs.FileMode) error {
	err := stageCopy(Staged(path, Scratch), path, data, perm)
	if err == nil {
		err = atomicfile.Rename(Staged(path, Scratch), path)
	}
	_ = Unstage(path, Scratch) // what stays is in nobody's way
	return err
}

// Unstage removes one copy of path, and with the last copy their directory.
func Unstage(path string, to Side) error {
	err := errors.Join(removeIfThere(Staged(path, to)), removeIfThere(beside(path, to)))
	dir := filepath.Dir(Staged(path, to))
	if others, readErr := os.ReadDir(dir); readErr == nil && len(others) == 0 {
		err = errors.Join(err, removeIfThere(dir))
	}
	return err
}

// removeIfThere looks first, since a read-only file system refuses to remove even
// what is absent.
func removeIfThere(path string) error {
	if !exists(path) {
		return nil
	}
	return os.Remove(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
