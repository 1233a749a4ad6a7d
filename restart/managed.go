package restart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/checkpoint"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

func (h *Host) managedPath() string { return filepath.Join(h.StateDir, "managed.json") }

// managed returns the attributes that past changes have set or removed.
func (h *Host) managed() (attributes.Patch, error) {
	return readState[attributes.Patch](h.managedPath())
}

// managedAfter returns the managed attributes once t has been applied.
func managedAfter(t change.Target, managed attributes.Patch) attributes.Patch {
	next := merged(managed, t.Attributes)
	for _, name := range t.Unmanage {
		delete(next, name)
	}
	return next
}

func merged(under, over attributes.Patch) attributes.Patch {
	p := attributes.Patch{}
	maps.Copy(p, under)
	maps.Copy(p, over)
	return p
}

// heldBy returns the part of p that already holds in list.
func heldBy(p attributes.Patch, list attributes.List) attributes.Patch {
	held := attributes.Patch{}
	for name, values := range p {
		if after, err := list.Apply(attributes.Patch{name: values}); err == nil && after.Equal(list) {
			held[name] = values
		}
	}
	return held
}

// putBackManaged rewrites the managed attributes that another tool has altered
// in the agent's files, and returns the paths that it wrote. It needs a lock.
func (h *Host) putBackManaged() ([]string, error) {
	managed, err := h.managed()
	if err != nil || len(managed) == 0 || h.Layout == nil {
		return nil, err
	}
	flags, err := h.layout().Read()
	if err != nil {
		return nil, err
	}
	// A value that the checkpoint lacks would keep the agent from starting,
	// unless its policy allows additions.
	_, info, err := h.readCheckpoint()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	safe := heldBy(managed, info.Attributes)
	for name, values := range managed {
		if err != nil || flags["reconfiguration_policy"].Value == "additive" && len(info.Attributes.Values(name)) == 0 {
			safe[name] = values
		}
	}
	// A hook would give its attribute a second time.
	base, _ := readState[flagstate.Baseline](h.baselinePath()) // without it, none is known to
	for _, name := range base.Hooked.Attributes {
		delete(safe, name)
	}
	files, err := h.layout().Edit(editOf(safe))
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	return paths, swap.WriteFiles(files)
}

// A change may wait for tasks for hours, and the agent must be able to start all
// that while. So a second lock lets managed attributes be put back beside a
// change, until that change has a restart on record.
func (h *Host) filesLock() *flock.Flock { return flock.New(filepath.Join(h.StateDir, "files.lock")) }

// putBackBeside is putBackManaged for those who do not have the host lock.
func (h *Host) putBackBeside(ctx context.Context) ([]string, error) {
	// Whoever has this lock may have read the files before the latest edit.
	ctx, cancel := context.WithTimeout(ctx, launchGrace)
	defer cancel()
	l := h.filesLock()
	if _, err := l.TryLockContext(ctx, quickPoll); err != nil {
		return nil, fmt.Errorf("lock the agent's files: %w", err)
	}
	defer l.Close()
	if j, err := h.readJournal(); err != nil || j.Restart != nil && j.Phase != closing {
		return nil, err
	}
	return h.putBackManaged()
}

// recordRestart journals a restart, once nobody is putting attributes back.
func (r *run) recordRestart() error {
	l := r.filesLock()
	if err := l.Lock(); err != nil {
		return abort{change.Refused, fmt.Errorf("lock the agent's files: %w", err)}
	}
	defer l.Close()
	return r.record()
}

func (h *Host) readCheckpoint() ([]byte, checkpoint.Info, error) {
	path := checkpoint.Path(h.WorkDir)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, checkpoint.Info{}, fmt.Errorf("read checkpoint (is agent.work_dir right?): %w", err)
	}
	info, err := checkpoint.Parse(data)
	if err != nil {
		return nil, checkpoint.Info{}, fmt.Errorf("%s: %w", path, err)
	}
	return data, info, nil
}
