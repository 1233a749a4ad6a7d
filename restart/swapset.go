package restart

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/internal/atomicfile"
)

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
			if err := s.stage(to, s.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// put brings as many files as it can to one side. It tells those that it left
// alone because others have edited them from those that it could not write.
func (set swapSet) put(to side) (foreign, err error) {
	var edited, errs []error
	for _, s := range set.Swaps {
		if err := s.put(to); errors.Is(err, errForeign) {
			edited = append(edited, err)
		} else {
			errs = append(errs, err)
		}
	}
	if set.Latest != "" && !set.linkAt(to) {
		from, dest := set.Latest, beside(set.Latest, oldSide)
		if to == oldSide {
			from, dest = dest, from
		}
		errs = append(errs, atomicfile.Rename(from, dest))
	}
	return errors.Join(edited...), errors.Join(errs...)
}

// probe fails if a folder would refuse the renames of put. It needs no more
// free space than they do.
func (set swapSet) probe() error {
	for _, s := range set.Swaps {
		for _, path := range []string{s.Path, staged(s.Path, oldSide)} {
			dir := filepath.Dir(path)
			// put makes a directory that is missing.
			if err := atomicfile.Writable(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("write in %s: %w", dir, err)
			}
		}
	}
	return nil
}

// without returns the set less one file.
func (set swapSet) without(path string) swapSet {
	set.Swaps = slices.DeleteFunc(slices.Clone(set.Swaps), func(s swap) bool { return s.Path == path })
	return set
}

// reborn reports whether the agent has linked a new ID in place of the old.
func (set swapSet) reborn() bool {
	return set.Latest != "" && set.linkAt(oldSide) && set.linkAt(newSide)
}

// shows reports whether some file is at one side, and not at the other too.
func (set swapSet) shows(to side) bool {
	return set.Latest != "" && set.linkAt(to) && !set.reborn() || slices.ContainsFunc(set.Swaps, func(s swap) bool {
		now, err := readContent(s.Path)
		return err == nil && now.equal(s.at(to)) && !s.Old.equal(s.New)
	})
}

// written reports whether every file is at the new side by our doing. Edits that
// we merely accept are there from the start.
func (set swapSet) written() bool {
	return set.are(newSide) && (set.Latest != "" || slices.ContainsFunc(set.Swaps, func(s swap) bool { return !s.Found.equal(s.New) }))
}

// linkAt reports whether the link needs no move. Once the agent has made a new
// one, neither side touches it.
func (set swapSet) linkAt(to side) bool {
	_, aside := os.Lstat(beside(set.Latest, oldSide))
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
	var errs []error
	if set.Latest != "" {
		errs = append(errs, removeIfThere(beside(set.Latest, oldSide)))
	}
	for _, s := range set.Swaps {
		errs = append(errs, unstage(s.Path, oldSide), unstage(s.Path, newSide), unstage(s.Path, scratch))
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
