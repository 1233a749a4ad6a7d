//go:build freebsd || darwin

package diskspace

import "golang.org/x/sys/unix"

func blockSize(st *unix.Statfs_t) int64 { return count(st.Bsize) }
