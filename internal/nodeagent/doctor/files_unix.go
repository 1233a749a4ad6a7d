//go:build unix

package doctor

import (
	"os"

	"golang.org/x/sys/unix"
)

func freeSpace(dir string) (space, error) {
	var st unix.Statfs_t
	err := unix.Statfs(dir, &st)
	blocks := count(st.Bavail)
	if os.Geteuid() == 0 {
		blocks = count(st.Bfree)
	}
	// A file system that makes inodes as it needs them counts none.
	return space{blocks * count(st.Bsize), st.Files > 0 && st.Ffree < 16}, err
}

// count evens out the systems' types. FreeBSD's go below zero once the reserve is in use.
func count[T int32 | uint32 | int64 | uint64](n T) uint64 { return uint64(max(n, 0)) }
