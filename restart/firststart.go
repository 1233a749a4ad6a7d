package restart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/restart/checkpoint"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// A Chooser returns the attributes to add for an agent whose files give it these. hostname is empty unless they set it.
type Chooser func(hostname string, has attributes.List) (attributes.Patch, error)

// BeforeFirstStart gives managed attributes to an agent that has never registered, and returns
// them. On any other host it does nothing, and does not call choose. It leaves alone an
// attribute that the files have, since nothing would remember the value to go back to.
func (h *Host) BeforeFirstStart(ctx context.Context, choose Chooser) (attributes.Patch, error) {
	if _, err := os.Stat(checkpoint.Path(h.WorkDir)); !errors.Is(err, fs.ErrNotExist) || h.Layout == nil {
		return nil, nil
	}
	unlock, err := h.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	j, journalErr := h.readJournal()
	managed, managedErr := h.managed()
	if err := errors.Join(journalErr, managedErr); err != nil || j.unfinished() || len(managed) > 0 || h.Agent.Health(ctx) != Down {
		return nil, err
	}
	flags, err := h.layout().Read()
	if err != nil {
		return nil, err
	}
	// A checkpoint that lacks the new attributes would keep the agent from starting.
	if dir := flags["work_dir"].Value; dir != "" && filepath.Clean(dir) != filepath.Clean(h.WorkDir) {
		return nil, fmt.Errorf("agent.work_dir is %s, and the agent's flags say %s", h.WorkDir, dir)
	}
	has, err := attributes.Parse(flags["attributes"].Value)
	if err != nil {
		return nil, err
	}
	added, err := choose(flags["hostname"].Value, has)
	maps.DeleteFunc(added, func(name string, _ []string) bool { return len(has.Values(name)) > 0 })
	if err != nil || len(added) == 0 {
		return nil, err
	}
	if err := h.addManaged(added); err != nil {
		return nil, err
	}
	return added, nil
}

// addManaged writes the first managed attributes: the record, and then the agent's files.
func (h *Host) addManaged(added attributes.Patch) error {
	if _, err := added.Check(); err != nil {
		return err
	}
	files, err := h.layout().Edit(editOf(added))
	if err != nil {
		return err
	}
	if err := writeState(h.managedPath(), added); err != nil {
		return err
	}
	if err := swap.WriteFiles(files); err != nil {
		return errors.Join(err, os.Remove(h.managedPath()))
	}
	return nil
}
