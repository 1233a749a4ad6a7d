package swap

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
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

// A Side is one of the two ends of a swap.
type Side string

// The sides.
const (
	Old Side = "old"
	New Side = "new"
	// Scratch is no end. It names a copy that lasts an instant.
	Scratch Side = "tmp"
)

// A File is one file that a restart replaces. Old is what the running agent
// works with. It differs from Found only where we accept someone's edit.
type File struct {
	Path  string      `json:"path"`
	Perm  fs.FileMode `json:"perm"`
	Found content     `json:"found"`
	Old   content     `json:"old"`
	New   content     `json:"new"`
}

func (s File) at(to Side) content {
	if to == Old {
		return s.Old
	}
	return s.New
}

// ErrForeign marks a file that someone else wrote during the change.
var ErrForeign = errors.New("was edited by someone else during the change, and is left as it is")

// Put brings the file to one side, unless someone else has edited it.
func (s File) Put(to Side) error {
	s.restage()
	now, err := readContent(s.Path)
	want := s.at(to)
	switch {
	case err != nil || now.equal(want):
		return err
	case !now.equal(s.Found) && !now.equal(s.Old) && !now.equal(s.New):
		return fmt.Errorf("%s %w", s.Path, ErrForeign)
	case !want.Exists:
		return atomicfile.Remove(s.Path)
	}
	// A rename needs no free space. The copy is gone if it has been used once,
	// or if a tool has purged the directory.
	for _, path := range []string{Staged(s.Path, to), beside(s.Path, to)} {
		if ready, err := readContent(path); err == nil && ready.equal(want) {
			return atomicfile.Rename(path, s.Path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o755); err != nil {
		return err
	}
	return replace(s.Path, want.Data, s.Perm)
}

// WriteFiles puts files in place one by one, outside any restart.
func WriteFiles(files []agentcfg.File) error {
	for _, f := range files {
		write := func() error { return replace(f.Path, f.Data, FlagPerm) }
		if f.Remove {
			write = func() error { return atomicfile.Remove(f.Path) }
		}
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

// FlagPerm is the mode of a flag file that did not exist before.
const FlagPerm = 0o644
