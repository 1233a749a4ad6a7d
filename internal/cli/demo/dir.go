package demo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// prepareDir returns an empty directory. One that the user named is kept afterwards,
// and emptied of what an earlier demo left in it.
func prepareDir(dir string) (_ string, cleanup func(), err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "attrctl-demo-")
		return dir, func() { _ = os.RemoveAll(dir) }, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", nil, err
	}
	_, notOurs := os.Stat(filepath.Join(dir, "demo.lock"))
	for _, name := range leftovers {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil && notOurs != nil {
			return "", nil, fmt.Errorf("%s holds a %s that is not a demo's; give an empty directory", dir, name)
		}
	}
	lock := flock.New(filepath.Join(dir, "demo.lock"))
	if ok, err := lock.TryLock(); !ok {
		return "", nil, cmp.Or(err, fmt.Errorf("another demo is running in %s", dir))
	}
	for _, name := range leftovers {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return dir, func() { _ = lock.Unlock() }, err
}

// leftovers are the files and directories that a demo makes.
var leftovers = []string{"mesos", "nodes", "stats", "attrctl", "attrctl.db", "admin.token", "viewer.token", "join.token", "demo.log"}
