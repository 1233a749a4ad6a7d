//go:build !linux

package mesossim

// hostSizes returns sizes that lead to Mesos's defaults for a host that it cannot measure.
func hostSizes(string) (memory, disk uint64) { return 2 << 30, 15 << 30 }
