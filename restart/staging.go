package restart

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/attrctl/attrctl/internal/atomicfile"
)

// staged names a copy of path, in a hidden subdirectory of path's own. That is on
// the same file system, and out of every wrapper's sight: Apache's takes all but
// dot files for flags, and clusterd's all but directories and links.
func staged(path string, to side) string {
	return filepath.Join(filepath.Dir(path), ".nodeagent-"+string(to), filepath.Base(path))
}

// beside names a hidden neighbor of path. The link to the agent's ID is set aside
// there, and the journal of an earlier release has its copies there.
func beside(path string, to side) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".nodeagent-"+string(to))
}

// stage syncs one side to disk, with the owner, mode, ACL and label of like.
func (s swap) stage(to side, like string) error {
	if !s.at(to).Exists {
		return nil
	}
	return stageCopy(staged(s.Path, to), like, s.at(to).Data, s.Perm)
}

func stageCopy(path, like string, data []byte, perm fs.FileMode) error {
	if err := atomicfile.MkdirInheriting(filepath.Dir(path)); err != nil {
		return err
	}
	return atomicfile.Stage(path, like, data, perm)
}

// restage takes the copies that lie beside the file out of the wrapper's sight.
// One for which there is no room stays, and put can still use it.
func (s swap) restage() {
	for _, to := range []side{oldSide, newSide} {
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
	os.Remove(beside(s.Path, scratch))
}

// replace is atomicfile.Write through a staged copy. That has a known name, so
// what a crash leaves is found again. It needs the host lock.
func replace(path string, data []byte, perm fs.FileMode) error {
	err := stageCopy(staged(path, scratch), path, data, perm)
	if err == nil {
		err = atomicfile.Rename(staged(path, scratch), path)
	}
	_ = unstage(path, scratch) // what stays is in nobody's way
	return err
}

// unstage removes one copy of path, and with the last copy their directory.
func unstage(path string, to side) error {
	err := errors.Join(removeIfThere(staged(path, to)), removeIfThere(beside(path, to)))
	dir := filepath.Dir(staged(path, to))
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
