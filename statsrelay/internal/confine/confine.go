// Package confine lets a privileged process list and open files in a directory
// that someone else controls. Nothing placed there, be it a link, a FIFO or a
// device, makes it read outside the directory or wait.
package confine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
)

// ErrChanged means that a name came to mean another file while it was opened.
var ErrChanged = errors.New("it was replaced while it was being opened")

// A Stat is compared with an earlier one to see that a file has changed. The
// fields that a platform lacks are zero.
type Stat struct {
	Size              int64
	Modified, Changed int64 // Unix nanoseconds
	Inode             uint64
	Mode              fs.FileMode
	Owner             uint32
}

func statOf(info fs.FileInfo, err error) (Stat, error) {
	if err != nil {
		return Stat{}, err
	}
	s := Stat{Size: info.Size(), Modified: info.ModTime().UnixNano(), Mode: info.Mode()}
	s.addSystem(info)
	return s, nil
}

// Fstat describes an open file.
func Fstat(f *os.File) (Stat, error) { return statOf(f.Stat()) }

// Peek describes a path without confinement, in one system call. It is only a
// hint that something has changed; a path that is not there has the zero Stat.
func Peek(path string) Stat {
	s, _ := statOf(os.Lstat(path))
	return s
}

// An ID tells a file from all others, under whatever name. Where the file
// system records a time of birth, that tells apart two files that had the same
// inode in turn, and stands in for the device number, which a reboot may change.
type ID struct {
	Inode  uint64 `json:"inode"`
	Born   int64  `json:"born,omitempty"`
	Device uint64 `json:"device,omitempty"`
}

// A Dir is a directory that cannot be left. Names in it are separated by slashes.
type Dir struct {
	root *os.Root
	// owner, unless it is root, is the user whose rights reading must not exceed.
	owner uint32
	// given counts the levels, from this one down, that Mesos made for the task.
	given int
}

// Open opens the directory at path, whose parents must be trusted. If it is opened for
// a task, files that the owner of that task's sandbox could not read are refused.
// A task of a group has its own sandbox, sub, below path, and that may be another user's.
func Open(path, sub, sandbox string) (*Dir, error) {
	// OpenRoot would wait on a FIFO; only a directory has a ".".
	root, err := os.OpenRoot(path + string(filepath.Separator) + ".")
	if err != nil {
		return nil, err
	}
	d := &Dir{root: root}
	if sub != "" {
		d.given = strings.Count(sub, "/") + 2
	}
	if sandbox != "" {
		// A volume may outlast the sandbox.
		d.owner = unknownUser
		if s, err := statOf(os.Stat(sandbox)); err == nil {
			d.owner = s.Owner
		}
	}
	return d, nil
}

const unknownUser = math.MaxUint32

// Close releases the directory. Files opened through it stay open.
func (d *Dir) Close() error { return d.root.Close() }

// Lstat describes a name itself, not what it links to.
func (d *Dir) Lstat(name string) (Stat, error) { return statOf(d.root.Lstat(name)) }

// List returns up to limit names in a subdirectory, in no order.
func (d *Dir) List(name string, limit int) ([]string, error) {
	f, err := d.root.OpenFile(name, listFlags, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}

// OpenFile opens a regular file for reading. On Windows, others may still
// write, rename and delete it.
func (d *Dir) OpenFile(name string) (*os.File, ID, error) {
	if d.owner != 0 {
		if err := d.allowEntry(); err != nil {
			return nil, ID{}, err
		}
		if first, rest, deeper := strings.Cut(name, "/"); deeper {
			below, err := d.below(first)
			if err != nil {
				return nil, ID{}, err
			}
			defer below.Close()
			return below.OpenFile(rest)
		}
	}
	// Merely opening a device can have effects, so look first.
	before, err := d.Lstat(name)
	if err == nil {
		err = d.allow(before)
	}
	if err != nil {
		return nil, ID{}, err
	}
	f, err := d.root.OpenFile(name, readFlags, 0)
	if err != nil {
		return nil, ID{}, err
	}
	id, err := d.check(f, name)
	if err != nil {
		return nil, ID{}, errors.Join(err, f.Close())
	}
	return f, id, nil
}

// below opens a subdirectory, and never a link to one, which could lead past a private directory.
func (d *Dir) below(name string) (*Dir, error) {
	before, err := d.Lstat(name)
	if err != nil {
		return nil, err
	} else if !before.Mode.IsDir() {
		return nil, ErrChanged
	}
	root, err := d.root.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	below := &Dir{root: root, owner: d.owner, given: d.given - 1}
	if opened, err := below.Lstat("."); err != nil || opened.Inode != before.Inode {
		return nil, errors.Join(ErrChanged, below.Close())
	}
	return below, nil
}

// allowEntry refuses a directory that the owner could not enter, however public its files are.
func (d *Dir) allowEntry() error {
	s, err := d.Lstat(".")
	if err == nil && d.given <= 0 && s.Owner != d.owner && s.Mode&0o001 == 0 {
		return fmt.Errorf("it is in a private directory of another user than the sandbox's (mode %o); let all enter it", s.Mode.Perm())
	}
	return err
}

// check judges the file that was in fact opened.
func (d *Dir) check(f *os.File, name string) (ID, error) {
	opened, err := Fstat(f)
	if err == nil {
		err = d.allow(opened)
	}
	if err != nil {
		return ID{}, err
	}
	id, links, err := identify(f)
	if err != nil {
		return ID{}, err
	}
	if links > 1 {
		return ID{}, errors.New("it has several hard links, so it may be a file from elsewhere; write a file of its own")
	}
	// The one link must be this name, not the original of a link just removed.
	if after, err := d.Lstat(name); err != nil || after.Inode != opened.Inode {
		return ID{}, ErrChanged
	}
	return id, nil
}

func (d *Dir) allow(s Stat) error {
	switch {
	case s.Mode&fs.ModeSymlink != 0:
		return errors.New("it is a symbolic link, and links are not followed; name the file itself")
	case !s.Mode.IsRegular():
		return errors.New("it is not a regular file; write stats to a plain file")
	case d.owner != 0 && s.Owner != d.owner && s.Mode&0o004 == 0:
		return errors.New("it belongs to another user than the sandbox does, and is private; make it readable by all")
	}
	return nil
}
