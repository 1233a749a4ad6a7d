package follow

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/confine"
)

// A job or its log rotator may copy a file and then truncate it. The copy starts
// with what has been read, and may end with what has not.

// namedAfter reports whether a copy of the file called original might be given
// this name, as s.csv.1, s-old.csv and s.bak might for s.csv.
func namedAfter(name, original string) bool {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(original, path.Ext(original)))
	return ok && name != original && rest != "" && strings.ContainsAny(rest[:1], "._-") && !strings.Contains(rest, "/")
}

var generation = regexp.MustCompile(`[._-](\d[\d._:T-]*|old)$`)

// sibling finds a table that may be an earlier generation of f, under a name that the glob matches too.
func (d *Directory) sibling(f *file) *file {
	stem := generation.ReplaceAllString(f.Name, "")
	for _, g := range slices.Backward(d.State.Files) {
		if g == f || !g.Format.IsTable() {
			continue
		}
		if namedAfter(g.Name, f.Name) || namedAfter(f.Name, g.Name) || namedAfter(g.Name, stem) {
			return g
		}
	}
	return nil
}

// startsAlike reports whether h starts as f did.
func (d *Directory) startsAlike(h *os.File, f *file) bool {
	head, err := d.Shared.sum(h, 0, f.behind())
	return f.Offset > 0 && err == nil && head == f.Head
}

// mayBeCopy reports whether a file that the glob matches should wait to see whether its original is truncated.
func (d *Directory) mayBeCopy(c *file, h *os.File) bool {
	if c.Offset > 0 || c.Path != c.Name || d.now.Sub(c.changed) >= settle || d.now.Sub(c.started) >= linger {
		return false
	}
	return slices.ContainsFunc(d.State.Files, func(f *file) bool {
		return namedAfter(c.Name, f.Name) && f.Path == f.Name && f.started.Before(c.started) && !f.Format.Snapshot && d.startsAlike(h, f)
	})
}

// claimCopies marks the copies of a file that has just been truncated, among files
// that were not taken for one: those that a glob matches, and those that were written over.
func (d *Directory) claimCopies(f *file) {
	for _, c := range slices.Clone(d.State.Files) {
		if c.Copy || !c.gone.IsZero() || !namedAfter(c.Path, f.Name) || confine.Peek(c.fullPath) == c.seen && (c.Offset > 0 || c.Spent) {
			continue
		}
		// One that cannot be opened now is read as a file of its own.
		_ = d.with(c, func(h *os.File) error {
			if fits, _ := d.Shared.fits(&c.cursor, h, false); (c.Offset == 0 || !fits) && d.startsAlike(h, f) {
				d.makeCopy(c, f)
			}
			return nil
		})
	}
}

func (d *Directory) makeCopy(c, original *file) {
	if d.wake(c); c.Offset > 0 {
		d.reportUnread(c, "written over", true)
	}
	c.Name, c.rule, c.cursor, c.Copy, c.Spent, c.due = original.Name, original.rule, cursor{}, true, false, time.Time{}
	files := slices.DeleteFunc(d.State.Files, func(f *file) bool { return f == c })
	d.State.Files, d.result.Changed = slices.Insert(files, slices.Index(files, original), c), true
}

// overwritten takes a rotated file that has been written over for the next copy, and reports whether it did.
func (d *Directory) overwritten(c *file) bool {
	original := d.live(c.Name)
	if original == nil || original == c {
		return false
	}
	d.makeCopy(c, original)
	original.stale = true
	return true
}

// wakeCopies reports whether a copy of f holds lines that f no longer does.
// They were written before anything that f holds now, so they are read first.
func (d *Directory) wakeCopies(f *file, original *os.File, truncated bool) bool {
	woken, again := false, false
	for _, c := range d.State.Files {
		if c.Copy && c.Name == f.Name && (c.gone.IsZero() || c.handle != nil) {
			// A copy that cannot be opened has been rotated again; the next scan finds it.
			err := d.with(c, func(h *os.File) error { return d.judgeCopy(c, h, f, original) })
			woken, again = woken || !c.Copy, again || errors.Is(err, fs.ErrNotExist) || errors.Is(err, confine.ErrChanged)
		}
	}
	if woken && truncated && !again && !f.copied && !f.Format.Snapshot && f.Unread == 0 {
		d.reportGap(f)
	}
	return woken || again
}

func (d *Directory) reportGap(f *file) {
	d.report(f.rule, f.Name, wire.Lost, "the file was rotated several times between two looks, and a generation may have been deleted unread; keep more or larger ones")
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
		c.Size, c.Unread = stat.Size, 0
		return nil
	}
	fits, err := d.Shared.fits(&f.cursor, h, false)
	if err != nil {
		return err
	}
	if fits {
		c.cursor, c.Modified, f.Unread = f.cursor, f.Modified, 0
	} else if stat.Size < f.Offset { // the original may have been read beyond where it was copied
		if c.Spent = stat.Size == c.Size || d.startsAlike(h, f); c.Spent {
			c.Size, c.Modified = stat.Size, stat.Modified
		}
	}
	f.copied = f.copied || fits && f.Offset > 0 || c.Spent
	c.Copy, c.stale, c.Unread, d.result.Changed = false, true, stat.Size-c.Offset, true
	return nil
}
