//go:build unix

package diskspace

import (
	"os"

	"golang.org/x/sys/unix"
)

// Of returns the space of the file system that holds dir.
func Of(dir string) (Space, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return Space{}, err
	}
	block := blockSize(&st)
	s := Space{Size: count(st.Blocks) * block, Free: count(st.Bavail) * block, Usable: count(st.Bfree) * block}
	if os.Geteuid() != 0 {
		s.Usable = s.Free
	}
	// A file system that makes inodes as it needs them counts none.
	s.NoInodes = st.Files > 0 && st.Ffree < 16
	return s, nil
}

// count evens out the systems' types. FreeBSD's go below zero once root's reserve is in use.
func count[T int32 | uint32 | int64 | uint64](n T) int64 { return int64(max(n, 0)) }
