// Package diskcheck sets the disks that an agent declares beside the host's file systems.
package diskcheck

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/diskspace"
	"github.com/attrctl/attrctl/resources"
)

// WithSizes returns t with a size for each disk that is new to s and was given none.
func WithSizes(t change.Target, s change.State) (change.Target, error) {
	given, _ := resources.Parse(t.Resources, "*") // t has been checked
	t.Disks = slices.Clone(t.Disks)
	for i, c := range t.Disks {
		if c.Action != change.AddDisk || c.SizeMB != 0 || slices.ContainsFunc(s.Resources.Plus(given), c.Covers) {
			continue
		}
		dir, err := nearestDir(c.Root)
		if err != nil {
			return t, fmt.Errorf("disk %q: %w", c.Root, err)
		}
		space, err := diskspace.Of(dir)
		if err != nil {
			return t, fmt.Errorf("read the size of %q: %w; give the size yourself", dir, err)
		}
		if t.Disks[i].SizeMB = space.Size >> 20; t.Disks[i].SizeMB == 0 {
			return t, fmt.Errorf("the file system of %q holds under 1 MB; check what is mounted there, or give the size yourself", c.Root)
		}
	}
	return t, nil
}

// nearestDir returns root, or the directory in which the agent would make it.
func nearestDir(root string) (string, error) {
	for dir := filepath.Clean(root); ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		switch {
		case err == nil && !info.IsDir():
			return "", fmt.Errorf("%q is not a directory", dir)
		case !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir):
			return dir, err
		}
	}
}

// Roots makes the checks on disks that the agent makes at its start. A disk
// that it has already counts too: if that has been unmounted since, the agent
// would start on neither its new files nor its old ones.
// No MOUNT disk may hold any of the precious directories.
func Roots(current, desired resources.List, precious []string, warn func(format string, args ...any)) error {
	all := disksOf(desired)
	for _, disk := range all {
		known := slices.Contains(disksOf(current), disk)
		switch err := checkRoot(disk); {
		case err != nil && known:
			return fmt.Errorf("the agent would not start again: %w, or take it out with `attrctl disk remove`", err)
		case err != nil:
			return err
		case known:
			if !current.Contains(desired.Filter(change.DiskChange{Root: disk.Root}.Covers)) {
				warnOfSize(disk, desired, warn)
			}
			continue
		}
		for _, other := range all {
			if err := checkApart(disk, other); err != nil {
				return err
			}
		}
		warnOfSize(disk, desired, warn)
		if disk.Kind != change.MountDisk {
			continue
		}
		// Destroying a volume on a MOUNT disk empties the whole root.
		for _, dir := range precious {
			if holds(disk.Root, dir) {
				return fmt.Errorf("%q holds %q, which Mesos would delete along with a volume on it; use a PATH disk in a directory of its own", disk.Root, dir)
			}
		}
		entries, _ := os.ReadDir(disk.Root) // this only decides on a warning
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" }) {
			warn("%q is not empty: a volume on it will hold those files, and destroying the volume deletes them", disk.Root)
		}
	}
	return nil
}

// checkApart refuses two disks that share files.
func checkApart(a, b resources.Disk) error {
	if a == b {
		return nil
	}
	if sameFile(a.Root, b.Root) {
		return fmt.Errorf("%q and %q are one directory, and Mesos would hand out its space twice; keep one", a.Root, b.Root)
	}
	for _, pair := range [][2]resources.Disk{{a, b}, {b, a}} {
		if outer, inner := pair[0], pair[1]; outer.Kind == change.MountDisk && holds(outer.Root, inner.Root) {
			return fmt.Errorf("disk %q lies inside MOUNT disk %q, and destroying a volume on that would delete its data; keep one, or move it out", inner.Root, outer.Root)
		}
	}
	return nil
}

// warnOfSize does not refuse, since a file system may be grown later.
func warnOfSize(disk resources.Disk, desired resources.List, warn func(format string, args ...any)) {
	dir, err := nearestDir(disk.Root)
	if err != nil || !filepath.IsAbs(dir) {
		return
	}
	declared := desired.Filter(change.DiskChange{Root: disk.Root}.Covers).Reserved()[0].Value.Scalar
	if space, err := diskspace.Of(dir); err == nil && declared > float64(space.Size>>20) {
		warn("disk %q is given %.0f MB, but its file system holds %d MB; Mesos will offer space that is not there", disk.Root, declared, space.Size>>20)
	}
}

func checkRoot(disk resources.Disk) error {
	if disk.Root == "" {
		return fmt.Errorf(`a %s disk has no "root"; give it one`, disk.Kind)
	}
	if !filepath.IsAbs(disk.Root) {
		// It is relative to the agent's working directory, which we do not know.
		return nil
	}
	if disk.Kind == change.PathDisk {
		if _, err := nearestDir(disk.Root); err != nil {
			return fmt.Errorf("PATH disk %q: %w; make it a directory", disk.Root, err)
		}
		return nil
	}
	switch ok, err := mounted(disk.Root); {
	case err != nil:
		return fmt.Errorf("MOUNT disk %q: %w; mount it first", disk.Root, err)
	case !ok:
		return fmt.Errorf("MOUNT disk %q is not a mount point; mount it first", disk.Root)
	}
	return nil
}

func disksOf(l resources.List) []resources.Disk {
	var disks []resources.Disk
	for _, r := range l {
		if r.Disk != nil && !slices.Contains(disks, *r.Disk) {
			disks = append(disks, *r.Disk)
		}
	}
	return disks
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return change.SameRoot(a, b) || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// holds reports whether dir is root or lies below it, or will once it is made.
func holds(root, dir string) bool {
	if existing, err := nearestDir(dir); err == nil {
		dir = existing
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for ; !sameFile(root, dir); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return false
		}
	}
	return true
}
