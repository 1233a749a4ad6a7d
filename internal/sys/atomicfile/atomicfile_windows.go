package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// syncDir does nothing: Windows cannot sync a directory.
func syncDir(string) error { return nil }

// Writable fails if no file could be renamed into dir. It opens the directory
// with the right to add one, and adds none.
func Writable(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return errors.New("not a directory")
	}
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return err
	}
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, windows.FILE_WRITE_DATA, shared, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return err
	}
	return windows.CloseHandle(handle)
}

// Giving a file away takes a privilege that is off by default, even for SYSTEM.
func copyOwner(*os.File, fs.FileInfo) error { return nil }

// pastReaders repeats a rename or a removal for a while. Windows refuses both as
// long as anyone has the file open, be it only to read or to scan it.
func pastReaders(path string, change func() error) error {
	for giveUp := time.Now().Add(2 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		err := change()
		busy := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !busy || time.Now().After(giveUp) {
			return err
		}
		// A directory in the way gives the same error, and will not go by itself.
		if info, statErr := os.Lstat(path); statErr == nil && info.IsDir() {
			return err
		}
	}
}
