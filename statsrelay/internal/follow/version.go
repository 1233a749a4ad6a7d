package follow

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/confine"
)

// maxKept bounds the bytes of all versions that are kept in memory.
const maxKept = 16 << 20

// A version is the unread end of a file that is written whole. It takes several
// turns to read, and by then the job may have written the next over it.
type version struct {
	from int64
	data []byte
	// next is the modification time of a later version that is waiting on disk.
	next int64
}

func (v *version) ReadAt(p []byte, at int64) (int, error) {
	return bytes.NewReader(v.data).ReadAt(p, at-v.from)
}

// keep copies the rest of the file into memory, if there is room.
func (d *Directory) keep(f *file, h *os.File) {
	v := version{from: f.Offset - f.behind()}
	size := f.seen.Size - v.from
	if d.Shared.kept+size > maxKept {
		return
	}
	v.data = make([]byte, size)
	if _, err := h.ReadAt(v.data, v.from); err != nil {
		return
	}
	if stat, err := confine.Fstat(h); err == nil && stat.Size == f.seen.Size && stat.Modified == f.seen.Modified {
		f.version, d.Shared.kept = &v, d.Shared.kept+size
	}
}

// readVersion is read for a file whose version is in memory.
func (d *Directory) readVersion(f *file) {
	d.countMissed(f)
	data, _ := d.fill(f, f.version, readSize) // memory gives no error
	if _ = d.parse(f, f.version, data, false); !f.stale {
		d.dropVersion(f)
	}
	f.stale = true
}

// countMissed reports a version that has been written over while an earlier one is still being read.
func (d *Directory) countMissed(f *file) {
	v, now := f.version, confine.Peek(f.fullPath)
	if !f.gone.IsZero() || now.Inode != f.seen.Inode || now.Modified == cmp.Or(v.next, f.seen.Modified) {
		return
	}
	if v.next != 0 {
		d.report(f.rule, f.Name, wire.Lost, "a version of the file was written over while an earlier one was still being read; write it less often, or look for a limit that was reached")
	}
	if v.next = now.Modified; beingWritten(now) {
		v.next = 0
	}
}

func (d *Directory) dropVersion(f *file) {
	if f.version != nil {
		f.version, d.Shared.kept = nil, d.Shared.kept-int64(len(f.version.data))
	}
}

// predecessor is the file that had f's name before it.
func (d *Directory) predecessor(f *file) *file {
	for _, old := range slices.Backward(d.State.Files[:slices.Index(d.State.Files, f)]) {
		if old.Name == f.Name && old.Offset > 0 {
			return old
		}
	}
	return nil
}

// inherit lets a new file go on from one that it replaced, as it may be the same history written out again.
func (d *Directory) inherit(f *file, h *os.File) {
	old := d.predecessor(f)
	if old == nil || old.gone.IsZero() {
		return
	}
	f.replaces, f.rewritten = old.Format.Snapshot && !old.Format.IsJSON(), true
	// A few lines with no times may be the same by chance.
	telling := old.Format.Timed || !old.Format.Snapshot && old.Offset > smallFile
	if fits, _ := d.Shared.fits(&old.cursor, h, true); fits && telling {
		f.cursor, old.Unread = old.cursor, 0
	} else {
		f.Format = old.Format.Replaced()
	}
}

// restart moves a truncated or rewritten file's cursor to its start.
func (d *Directory) restart(f *file) {
	d.reportUnread(f, "truncated or rewritten", true)
	next := f.Format.Replaced()
	if f.copied {
		next = f.Format.Continued()
	}
	f.replaces, f.rewritten, f.copied = f.Format.Snapshot && !f.Format.IsJSON(), !f.copied, false
	f.cursor, f.Size, f.Unread, f.Behind = cursor{Format: next}, 0, 0, false
	f.started, f.changed, d.result.Changed = d.now, d.now, true
}

// compare finds the records that a new version repeats, and reports whether reading can start.
func (d *Directory) compare(f *file, h io.ReaderAt, ended bool) (bool, error) {
	data, err := d.fill(f, h, largeFile)
	if err != nil {
		return false, err
	}
	d.result.Cost += int64(len(data))
	patient := d.now.Sub(f.started) < settle
	if !f.rule.Parser.Compare(&f.Format, f.Name, data, ended && int64(len(data)) == f.seen.Size, patient) {
		f.due = f.started.Add(settle)
		return false, nil
	}
	return true, nil
}
