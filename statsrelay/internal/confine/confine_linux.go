package confine

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func (s *Stat) addSystem(info fs.FileInfo) {
	sys := info.Sys().(*syscall.Stat_t)
	s.Changed, s.Inode, s.Owner = sys.Ctim.Nano(), sys.Ino, sys.Uid
}

// born is zero before Linux 4.11, and on file systems that do not record it.
func born(f *os.File, _ *syscall.Stat_t) int64 {
	var x unix.Statx_t
	if unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &x) != nil || x.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
}
