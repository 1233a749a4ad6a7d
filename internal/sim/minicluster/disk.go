package minicluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// mountedSuffix marks, beside a disk's directory, that something is mounted there.
const mountedSuffix = ".mounted"

// AddDisk returns an empty directory that can be the root of a MOUNT disk. Real
// Mesos insists on a mount point, so there it is a tmpfs until Close, and without
// the right to mount one the error is errors.ErrUnsupported.
func (c *Cluster) AddDisk(name string) (string, error) {
	root := c.path("disks", name)
	if err := os.MkdirAll(root, 0o755); err != nil || !c.real() {
		return root, err
	}
	if output, err := exec.Command("mount", "-t", "tmpfs", "tmpfs", root).CombinedOutput(); err != nil {
		return "", fmt.Errorf("mount a disk for real Mesos: %w: %s", errors.ErrUnsupported, output)
	}
	return root, os.WriteFile(root+mountedSuffix, nil, 0o644)
}

func unmountDisks(dir string) (err error) {
	marks, _ := fs.Glob(os.DirFS(dir), "disks/*"+mountedSuffix)
	for _, mark := range marks {
		mark = filepath.Join(dir, mark)
		root := mark[:len(mark)-len(mountedSuffix)]
		if output, failure := exec.Command("umount", root).CombinedOutput(); failure != nil {
			err = errors.Join(err, fmt.Errorf("unmount %s: %w: %s", root, failure, output))
		} else {
			err = errors.Join(err, os.Remove(mark))
		}
	}
	return err
}
