// Package swap replaces a set of files, and puts them back, by renames alone. It
// never overwrites a file that someone else has edited meanwhile.
package swap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
)

// A Set is every file of one restart.
type Set struct {
	Swaps []File `json:"swaps"`
	// Latest is the agent's link to its ID, if the new side is without it.
	Latest string `json:"latest,omitempty"`
}

// Add gives f's content to one side of its swap.
func (set *Set) Add(f agentcfg.File, to Side, perm fs.FileMode) error {
	i := slices.IndexFunc(set.Swaps, func(s File) bool { return s.Path == f.Path })
	if i < 0 {
		found, err := readContent(f.Path)
		if err != nil {
			return err
		}
		i = len(set.Swaps)
		set.Swaps = append(set.Swaps, File{Path: f.Path, Perm: perm, Found: found, Old: found, New: found})
	}
	if c := (content{Exists: !f.Remove, Data: f.Data}); to == Old {
		set.Swaps[i].Old = c
	} else {
		set.Swaps[i].New = c
	}
	return nil
}

// Stage syncs both sides of every file to disk.
func (set Set) Stage() error {
	for _, s := range set.Swaps {
		for _, to := range []Side{Old, New} {
			if err := s.stage(to, s.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// Put brings as many files as it can to one side. It tells those that it left
// alone because others have edited them from those that it could not write.
func (set Set) Put(to Side) (foreign, err error) {
	var edited, errs []error
	for _, s := range set.Swaps {
		if err := s.Put(to); errors.Is(err, ErrForeign) {
			edited = append(edited, err)
		} else {
			errs = append(errs, err)
		}
	}
	if set.Latest != "" && !set.linkAt(to) {
		from, dest := set.Latest, beside(set.Latest, Old)
		if to == Old {
			from, dest = dest, from
		}
		errs = append(errs, atomicfile.Rename(from, dest))
	}
	return errors.Join(edited...), errors.Join(errs...)
}

// Probe fails if a directory would refuse the renames of put. It needs no more
// free space than they do.
func (set Set) Probe() error {
	for _, s := range set.Swaps {
		for _, path := range []string{s.Path, Staged(s.Path, Old)} {
			dir := filepath.Dir(path)
			// put makes a directory that is missing.
			if err := atomicfile.Writable(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("write in %s: %w", dir, err)
			}
		}
	}
	return nil
}

// Without returns the set less one file.
func (set Set) Without(path string) Set {
	set.Swaps = slices.DeleteFunc(slices.Clone(set.Swaps), func(s File) bool { return s.Path == path })
	return set
}

// HasNewID reports whether the agent has linked a new ID in place of the old.
func (set Set) HasNewID() bool {
	return set.Latest != "" && set.linkAt(Old) && set.linkAt(New)
}

// Shows reports whether some file is at one side, and not at the other too.
func (set Set) Shows(to Side) bool {
	return set.Latest != "" && set.linkAt(to) && !set.HasNewID() || slices.ContainsFunc(set.Swaps, func(s File) bool {
		now, err := readContent(s.Path)
		return err == nil && now.equal(s.at(to)) && !s.Old.equal(s.New)
	})
}

// Written reports whether every file is at the new side by our doing. Edits that
// we merely accept are there from the start.
func (set Set) Written() bool {
	return set.Are(New) && (set.Latest != "" || slices.ContainsFunc(set.Swaps, func(s File) bool { return !s.Found.equal(s.New) }))
}

// linkAt reports whether the link needs no move. Once the agent has made a new
// one, neither side touches it.
func (set Set) linkAt(to Side) bool {
	_, aside := os.Lstat(beside(set.Latest, Old))
	_, inPlace := os.Lstat(set.Latest)
	if to == New {
		return aside == nil
	}
	return inPlace == nil
}

// Are reports whether every file is at one side.
func (set Set) Are(to Side) bool {
	for _, s := range set.Swaps {
		if now, err := readContent(s.Path); err != nil || !now.equal(s.at(to)) {
			return false
		}
	}
	return set.Latest == "" || set.linkAt(to)
}

// Clean removes the staged copies.
func (set Set) Clean() error {
	var errs []error
	if set.Latest != "" {
		errs = append(errs, removeIfThere(beside(set.Latest, Old)))
	}
	for _, s := range set.Swaps {
		errs = append(errs, Unstage(s.Path, Old), Unstage(s.Path, New), Unstage(s.Path, Scratch))
	}
	return errors.Join(errs...)
}

// SaveRejected copies into dir the edits by others that the old side replaces.
func (set Set) SaveRejected(dir string) (saved bool, err error) {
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
