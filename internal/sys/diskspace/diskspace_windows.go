package diskspace

import "golang.org/x/sys/windows"

// Of returns the space of the file system that holds dir.
func Of(dir string) (Space, error) {
	var free, size uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, &size, nil)
	}
	return Space{Size: int64(size), Free: int64(free), Usable: int64(free)}, err
}
