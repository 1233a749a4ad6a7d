//go:build freebsd || darwin

package diskcheck

import "golang.org/x/sys/unix"

func fileSystemSize(dir string) (bytes uint64, err error) {
	var st unix.Statfs_t
	err = unix.Statfs(dir, &st)
	return st.Blocks * uint64(st.Bsize), err
}
