//go:build unix

package diskspace

import "golang.org/x/sys/unix"

func free(dir string) (int64, error) {
	var st unix.Statfs_t
	err := unix.Statfs(dir, &st)
	// FreeBSD's count goes below zero once root's reserve is in use.
	return max(0, int64(st.Bavail)*int64(st.Bsize)), err //nolint:unconvert // the types depend on the platform
}
