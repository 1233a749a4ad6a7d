//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Writable fails if no file could be renamed into dir. It asks the kernel, where
// a trial would need free space and alter the directory's time.
func Writable(dir string) error { return unix.Access(dir+"/.", unix.W_OK|unix.X_OK) }

// syncDir makes the creations, renames and removals in dir survive a power cut.
func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}

func copyOwner(f *os.File, from fs.FileInfo) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	have, want := info.Sys().(*syscall.Stat_t), from.Sys().(*syscall.Stat_t)
	if have.Uid == want.Uid && have.Gid == want.Gid {
		return nil
	}
	return f.Chown(int(want.Uid), int(want.Gid))
}

// Here a reader is in nobody's way.
func pastReaders(_ string, change func() error) error { return change() }
