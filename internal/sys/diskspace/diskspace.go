// Package diskspace says how much room a file system has left.
package diskspace

// Free returns the bytes that a user other than root may still write to the file system that holds dir.
func Free(dir string) (int64, error) { return free(dir) }
