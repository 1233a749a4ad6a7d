// Package fix shows and makes the edits of `nodeagent init --fix`. It writes files
// and has systemd read them; it starts, stops and signals nothing.
package fix

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/attrctl/attrctl/internal/sys/atomicfile"
	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

// A Fix is some edits, in such an order that the agent can start after any one of them.
type Fix struct {
	Edits []Edit
	// Reload is true if one of them is to a unit.
	Reload bool
	// Faults are those that the edits remove, and that the config does not show as a gap.
	Faults []string
	// AgentPID, if set, is the running agent, as whose user the next one is taken to start.
	AgentPID int
}

// An Edit gives one file a new text.
type Edit struct {
	Path string
	// Why says what the edit is for.
	Why []string
	// Exists is false for a new file, which has no Old.
	Exists   bool
	Old, New string
	// ForAgent is true for a file of our own, which the agent's user has to read.
	ForAgent bool
}

// Check says why any of the edits cannot be made.
func (f Fix) Check() error {
	var errs []error
	for _, e := range f.Edits {
		if errs = append(errs, e.check()); e.ForAgent && f.AgentPID != 0 {
			errs = append(errs, checkReach(f.AgentPID, e.Path))
		}
	}
	return errors.Join(errs...)
}

func (e Edit) check() error {
	data, err := os.ReadFile(e.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if (err == nil) != e.Exists || string(data) != e.Old {
		return fmt.Errorf("%s has changed since it was read, or is not plain UTF-8; nothing was changed", e.Path)
	}
	path := e.Path
	if target, err := atomicfile.Target(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	for !exists(dir) {
		dir = filepath.Dir(dir)
	}
	if err := atomicfile.Writable(dir); err != nil {
		return fmt.Errorf("cannot write %s: %w; make that edit wherever the file is generated", e.Path, err)
	}
	return nil
}

// Apply makes the edits, or none if Check fails. It first copies each file that
// it replaces to that file's path below backupDir, and returns those copies.
func (f Fix) Apply(ctx context.Context, backupDir string) (backups []string, err error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	for _, e := range f.Edits {
		if !e.Exists {
			continue
		}
		// A script may hold secrets.
		backup := filepath.Join(backupDir, e.Path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(backup), 0o700), atomicfile.Write(backup, []byte(e.Old), 0o600)); err != nil {
			return nil, fmt.Errorf("back up %s: %w", e.Path, err)
		}
		backups = append(backups, backup)
	}
	for _, e := range f.Edits {
		if err := errors.Join(mkdirOpen(filepath.Dir(e.Path)), atomicfile.Write(e.Path, []byte(e.New), 0o644)); err != nil {
			return backups, fmt.Errorf("%w; the agent can still start, and to run this again makes the remaining edits", err)
		}
	}
	if f.Reload {
		err = systemctl.Reload(context.WithoutCancel(ctx))
	}
	return backups, err
}

// mkdirOpen makes a directory that the agent's user can enter, whatever our umask.
func mkdirOpen(dir string) error {
	if exists(dir) {
		return nil
	}
	if err := mkdirOpen(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
