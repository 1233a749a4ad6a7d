package fix

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// checkReach refuses a file below a directory that the user of a process may not enter.
func checkReach(pid int, path string) error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return fmt.Errorf("find the agent's user: %w", err)
	}
	return userOf(string(status)).checkReach(path)
}

// A user has its IDs in decimal.
type user struct {
	id     string
	groups []string
}

// userOf reads /proc/PID/status, in which the last of a process's IDs is the one for files.
func userOf(status string) (u user) {
	for line := range strings.Lines(status) {
		switch f := strings.Fields(line); {
		case len(f) < 2:
		case f[0] == "Uid:":
			u.id = f[len(f)-1]
		case f[0] == "Gid:":
			u.groups = append(u.groups, f[len(f)-1])
		case f[0] == "Groups:":
			u.groups = append(u.groups, f[1:]...)
		}
	}
	return u
}

func (u user) checkReach(path string) error {
	for dir := path; dir != filepath.Dir(dir); {
		if dir = filepath.Dir(dir); !u.mayEnter(dir) {
			return fmt.Errorf("the agent runs as user %s, who may not enter %s, so it could not start on %s; give that user access, and run this again", u.id, dir, path)
		}
	}
	return nil
}

// mayEnter is true for a directory that has yet to be made, and for one whose ACL may allow more than its mode.
func (u user) mayEnter(dir string) bool {
	var st syscall.Stat_t
	if u.id == "0" || syscall.Stat(dir, &st) != nil {
		return true
	}
	switch _, noACL := syscall.Getxattr(dir, "system.posix_acl_access", nil); {
	case noACL == nil:
		return true
	case u.id == fmt.Sprint(st.Uid):
		return st.Mode&syscall.S_IXUSR != 0
	case slices.Contains(u.groups, fmt.Sprint(st.Gid)):
		return st.Mode&syscall.S_IXGRP != 0
	}
	return st.Mode&syscall.S_IXOTH != 0
}
