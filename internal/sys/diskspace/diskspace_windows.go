package diskspace

import "golang.org/x/sys/windows"

func free(dir string) (int64, error) {
	var bytes uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &bytes, nil, nil)
	}
	return int64(bytes), err
}
