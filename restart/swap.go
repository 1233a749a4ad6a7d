package restart

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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

// staged names a copy beside path. The leading dot hides it from the agent's
// start script, which would take any other file for a flag.
func staged(path string, to side) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".nodeagent-"+string(to))
}

// errForeign marks a file that someone else wrote during the change.
var errForeign = errors.New("was edited by someone else during the change, and is left as it is")

func (s swap) put(to side) error {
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
	// or if a tool has purged the folder.
	if ready, err := readContent(staged(s.Path, to)); err == nil && ready.equal(want) {
		return atomicfile.Rename(staged(s.Path, to), s.Path)
	}
	return atomicfile.Write(s.Path, want.Data, s.Perm)
}

// A swapSet is every file of one restart.
type swapSet struct {
	Swaps []swap `json:"swaps"`
	// Latest is the agent's link to its ID, if the new side is without it.
	Latest string `json:"latest,omitempty"`
}

// add gives f's content to one side of its swap.
func (set *swapSet) add(f agentcfg.File, to side, perm fs.FileMode) error {
	i := slices.IndexFunc(set.Swaps, func(s swap) bool { return s.Path == f.Path })
	if i < 0 {
		found, err := readContent(f.Path)
		if err != nil {
			return err
		}
		i = len(set.Swaps)
		set.Swaps = append(set.Swaps, swap{Path: f.Path, Perm: perm, Found: found, Old: found, New: found})
	}
	if c := (content{Exists: !f.Remove, Data: f.Data}); to == oldSide {
		set.Swaps[i].Old = c
	} else {
		set.Swaps[i].New = c
	}
	return nil
}

// stage syncs both sides of every file to disk.
func (set swapSet) stage() error {
	for _, s := range set.Swaps {
		for _, to := range []side{oldSide, newSide} {
			if c := s.at(to); c.Exists {
				if err := atomicfile.Stage(staged(s.Path, to), s.Path, c.Data, s.Perm); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// put brings as many files as it can to one side.
func (set swapSet) put(to side) error {
	var errs []error
	for _, s := range set.Swaps {
		errs = append(errs, s.put(to))
	}
	if set.Latest != "" && !set.linkAt(to) {
		from, dest := set.Latest, staged(set.Latest, oldSide)
		if to == oldSide {
			from, dest = dest, from
		}
		errs = append(errs, atomicfile.Rename(from, dest))
	}
	return errors.Join(errs...)
}

// linkAt reports whether the link needs no move. Once the agent has made a new
// one, neither side touches it.
func (set swapSet) linkAt(to side) bool {
	_, aside := os.Lstat(staged(set.Latest, oldSide))
	_, inPlace := os.Lstat(set.Latest)
	if to == newSide {
		return aside == nil
	}
	return inPlace == nil
}

// are reports whether every file is at one side.
func (set swapSet) are(to side) bool {
	for _, s := range set.Swaps {
		if now, err := readContent(s.Path); err != nil || !now.equal(s.at(to)) {
			return false
		}
	}
	return set.Latest == "" || set.linkAt(to)
}

// clean removes the staged copies.
func (set swapSet) clean() error {
	paths := []string{}
	if set.Latest != "" {
		paths = append(paths, staged(set.Latest, oldSide))
	}
	for _, s := range set.Swaps {
		paths = append(paths, staged(s.Path, oldSide), staged(s.Path, newSide))
	}
	var errs []error
	for _, p := range paths {
		if _, err := os.Lstat(p); err == nil {
			errs = append(errs, os.Remove(p))
		}
	}
	return errors.Join(errs...)
}

// saveRejected copies into dir the edits by others that the old side replaces.
func (set swapSet) saveRejected(dir string) (saved bool, err error) {
	for i, s := range set.Swaps {
		if !s.Found.Exists || s.Found.equal(s.Old) {
			continue
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return false, err
		}
		if err := atomicfile.Write(filepath.Join(dir, fmt.Sprintf("%d-%s", i, filepath.Base(s.Path))), s.Found.Data, 0o600); err != nil {
			return false, err
		}
		saved = true
	}
	return saved, nil
}

// writeFiles puts files in place one by one, outside any restart.
func writeFiles(files []agentcfg.File) error {
	for _, f := range files {
		write := func() error { return atomicfile.Write(f.Path, f.Data, flagPerm) }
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
