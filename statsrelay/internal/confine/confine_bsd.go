//go:build freebsd || darwin

package confine

import (
	"io/fs"
	"os"
	"syscall"
)

func (s *Stat) addSystem(info fs.FileInfo) {
	sys := info.Sys().(*syscall.Stat_t)
	s.Changed, s.Inode, s.Owner = sys.Ctimespec.Nano(), sys.Ino, sys.Uid
}

func born(_ *os.File, sys *syscall.Stat_t) int64 { return sys.Birthtimespec.Nano() }
