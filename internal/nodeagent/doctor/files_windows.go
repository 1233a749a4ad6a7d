package doctor

import "golang.org/x/sys/windows"

func freeSpace(dir string) (s space, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &s.bytes, nil, nil)
	}
	return s, err
}
