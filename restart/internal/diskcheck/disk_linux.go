package diskcheck

import (
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// mounted follows links and consults the mount table, as the agent does.
func mounted(root string) (bool, error) { return mountinfo.Mounted(root) }

func fileSystemSize(dir string) (bytes uint64, err error) {
	var st unix.Statfs_t
	err = unix.Statfs(dir, &st)
	return st.Blocks * uint64(st.Frsize), err
}
