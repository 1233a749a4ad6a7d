package mesossim

import "syscall"

// hostSizes returns the bytes of main memory, and of the file system that holds dir.
func hostSizes(dir string) (memory, disk uint64) {
	var system syscall.Sysinfo_t
	var fs syscall.Statfs_t
	must(0, syscall.Sysinfo(&system))
	must(0, syscall.Statfs(dir, &fs))
	return uint64(system.Totalram) * uint64(system.Unit), fs.Blocks * uint64(fs.Frsize) //nolint:unconvert // Totalram has 32 bits on some processors
}
