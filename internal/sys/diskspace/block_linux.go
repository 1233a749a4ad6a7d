package diskspace

import "golang.org/x/sys/unix"

// Here Bsize is only the best size for a transfer.
func blockSize(st *unix.Statfs_t) int64 { return count(st.Frsize) }
