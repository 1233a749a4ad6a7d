// Package diskspace says how large a file system is, and how much room it has left.
package diskspace

// Space is that of one file system, in bytes.
type Space struct {
	Size int64
	// Free is what a user other than root may still write, and Usable what this process may.
	Free, Usable int64
	// NoInodes is true if hardly another file can be made.
	NoInodes bool
}

// Free returns the bytes that a user other than root may still write to the file system that holds dir.
func Free(dir string) (int64, error) {
	s, err := Of(dir)
	return s.Free, err
}
