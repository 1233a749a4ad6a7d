package service

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// detached gives the command a hidden console of its own. The agent kills its
// tasks on any console event, so it must not share ours.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// namelessFile returns a file that vanishes when its last user closes it.
func namelessFile() (*os.File, error) {
	path := filepath.Join(os.TempDir(), "nodeagent-output-"+rand.Text())
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
