package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// syncDir does nothing: Windows cannot sync a folder.
func syncDir(string) error { return nil }

// On Windows the new file inherits its folder's access list.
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
		// A folder in the way gives the same error, and will not go by itself.
		if info, statErr := os.Lstat(path); statErr == nil && info.IsDir() {
			return err
		}
	}
}
