package atomicfile

import (
	"io/fs"
	"os"
)

// SyncDir does nothing: Windows cannot sync a folder.
func SyncDir(string) error { return nil }

// On Windows the new file inherits its folder's access list.
func copyOwner(*os.File, fs.FileInfo) error { return nil }
