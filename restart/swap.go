package restart

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/internal/atomicfile"
)

// content is one version of a file.
type content struct {
	Exists bool   `json:"exists"`
	Data   []byte `json:"data,omitempty"`
}

func (c content) equal(d content) bool { return c.Exists == d.Exists && bytes.Equal(c.Data, d.Data) }

func readContent(path string) (content, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return content{}, nil
	}
	return content{Exists: err == nil, Data: data}, err
}

// A side is one of the two ends of a swap.
type side string

const (
	oldSide side = "old"
	newSide side = "new"
	// scratch is no end. It names a copy that lasts an instant.
	scratch side = "tmp"
)

// A swap is one file that a restart replaces. Old is what the running agent
// works with. It differs from Found only where we accept someone's edit.
type swap struct {
	Path  string      `json:"path"`
	Perm  fs.FileMode `json:"perm"`
	Found content     `json:"found"`
	Old   content     `json:"old"`
	New   content     `json:"new"`
}

func (s swap) at(to side) content {
	if to == oldSide {
		return s.Old
	}
	return s.New
}

// errForeign marks a file that someone else wrote during the change.
var errForeign = errors.New("was edited by someone else during the change, and is left as it is")

func (s swap) put(to side) error {
	s.restage()
	now, err := readContent(s.Path)
	want := s.at(to)
	switch {
	case err != nil || now.equal(want):
		return err
	case !now.equal(s.Found) && !now.equal(s.Old) && !now.equal(s.New):
		return fmt.Errorf("%s %w", s.Path, errForeign)
	case !want.Exists:
		return atomicfile.Remove(s.Path)
	}
	// A rename needs no free space. The copy is gone if it has been used once,
	// or if a tool has purged the directory.
	for _, path := range []string{staged(s.Path, to), beside(s.Path, to)} {
		if ready, err := readContent(path); err == nil && ready.equal(want) {
			return atomicfile.Rename(path, s.Path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o755); err != nil {
		return err
	}
	return replace(s.Path, want.Data, s.Perm)
}

// writeFiles puts files in place one by one, outside any restart.
func writeFiles(files []agentcfg.File) error {
	for _, f := range files {
		write := func() error { return replace(f.Path, f.Data, flagPerm) }
		if f.Remove {
			write = func() error { return atomicfile.Remove(f.Path) }
		}
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

// flagPerm is the mode of a flag file that did not exist before.
const flagPerm = 0o644
