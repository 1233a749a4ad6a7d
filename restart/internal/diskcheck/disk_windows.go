package diskcheck

import "golang.org/x/sys/windows"

func fileSystemSize(dir string) (bytes uint64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, nil, &bytes, nil)
	}
	return bytes, err
}
