//go:build unix

package confine

import (
	"os"
	"syscall"
)

// CanHold reports whether a file can be kept open without hindering its writer.
const CanHold = true

// SeesEveryWrite reports whether a Stat changes even if the writer keeps the
// file's size and modification time.
const SeesEveryWrite = true

const (
	readFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY
	listFlags = readFlags | syscall.O_DIRECTORY
)

func identify(f *os.File) (id ID, links uint64, err error) {
	info, err := f.Stat()
	if err != nil {
		return ID{}, 0, err
	}
	sys := info.Sys().(*syscall.Stat_t)
	if id = (ID{Inode: sys.Ino, Born: born(f, sys)}); id.Born <= 0 {
		id.Born, id.Device = 0, uint64(sys.Dev) //nolint:unconvert // its width depends on the platform
	}
	return id, uint64(sys.Nlink), nil //nolint:unconvert // likewise
}
