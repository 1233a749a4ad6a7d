package follow

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/attrctl/attrctl/statsrelay/internal/confine"
)

// inherit lets a new file go on from one that it replaced. A job that writes
// its whole history to a new file each time repeats records, and their own
// times show that they are the same ones. Without times, equal lines prove nothing.
func (d *Directory) inherit(f *file, h *os.File) {
	for _, old := range slices.Backward(d.State.Files[:slices.Index(d.State.Files, f)]) {
		if old.Name != f.Name || old.gone.IsZero() || old.Offset == 0 {
			continue
		}
		f.replaces = old.Format.Snapshot && !old.Format.IsJSON()
		if fits, _ := d.Shared.fits(&old.cursor, h, true); fits && old.Format.Timed {
			f.cursor, old.Size = old.cursor, old.Offset
		}
		return
	}
}

// restart moves a truncated or rewritten file's cursor to its start.
func (d *Directory) restart(f *file) {
	if !f.Format.Snapshot {
		d.reportUnread(f, "truncated or rewritten")
	}
	f.replaces = f.Format.Snapshot && !f.Format.IsJSON()
	f.cursor, f.Size, f.changed, d.result.Changed = cursor{}, 0, d.now, true
}

// wakeCopies reports whether a copy of f holds lines that f no longer does.
// They were written before anything that f holds now, so they are read first.
func (d *Directory) wakeCopies(f *file, original *os.File) bool {
	woken := false
	for _, c := range d.State.Files {
		if c.Copy && c.Name == f.Name && c.gone.IsZero() {
			// A copy that cannot be opened has been rotated again; the next scan finds it.
			err := d.with(c, func(h *os.File) error { return d.judgeCopy(c, h, f, original) })
			woken = woken || !c.Copy || errors.Is(err, fs.ErrNotExist) || errors.Is(err, confine.ErrChanged)
		}
	}
	return woken
}

// readCopy is read for a file that is, so far, only a copy.
func (d *Directory) readCopy(c *file) {
	original := d.live(c.Name)
	if original != nil && original != c {
		original.stale = true
		return
	}
	// It is the backup of a file that has gone; or it was a temporary file, and
	// has now been renamed into place.
	c.Copy, c.Spent, c.stale, d.result.Changed = false, original == nil, true, true
}

// judgeCopy leaves a copy unread for as long as its content is in the original.
func (d *Directory) judgeCopy(c *file, h *os.File, f *file, original *os.File) error {
	stat, err := confine.Fstat(h)
	if err != nil {
		return err
	}
	if d.Shared.startsWith(original, h, stat.Size) {
		d.result.Changed = d.result.Changed || c.Size != stat.Size
		c.Size = stat.Size
		return nil
	}
	fits, err := d.Shared.fits(&f.cursor, h, false)
	if err != nil {
		return err
	}
	if fits {
		c.cursor, c.Modified, f.Size = f.cursor, f.Modified, f.Offset
	} else if stat.Size < f.Offset { // the original may have been read beyond where it was copied
		head, _ := d.Shared.sum(h, 0, f.behind())
		c.Spent = stat.Size == c.Size || head == f.Head
	}
	c.Copy, c.stale, d.result.Changed = false, true, true
	return nil
}
