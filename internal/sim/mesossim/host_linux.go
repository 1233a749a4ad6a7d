package mesossim

import (
	"syscall"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
)

// hostSizes returns the bytes of main memory, and of the file system that holds dir.
func hostSizes(dir string) (memory, disk uint64) {
	var system syscall.Sysinfo_t
	var fs syscall.Statfs_t
	daemon.Must(0, syscall.Sysinfo(&system))
	daemon.Must(0, syscall.Statfs(dir, &fs))
	return uint64(system.Totalram) * uint64(system.Unit), fs.Blocks * uint64(fs.Frsize) //nolint:unconvert // Totalram has 32 bits on some processors
}
