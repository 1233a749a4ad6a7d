package follow

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/confine"
	"github.com/attrctl/attrctl/statsrelay/internal/format"
)

const (
	readSize = 128 << 10
	// A file modified more recently than this may be in the middle of a rewrite.
	midWrite = 100 * time.Millisecond
	// patience is how long the last line of a log waits for its newline. A job
	// with buffered output can leave half a line for a long time.
	patience = 5 * time.Minute
)

// A file is followed by its identity, through every name that it is given.
type file struct {
	ID   confine.ID `json:"id"`
	Name string     `json:"name"` // what its records are filed under
	Path string     `json:"path"` // where it is now
	cursor
	// Size and Modified are as of the last read.
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
	// Unread is how much is known to be there after the cursor. Behind says that it is more than an unfinished line.
	Unread  int64 `json:"unread,omitempty"`
	Behind  bool  `json:"behind,omitempty"`
	Resting bool  `json:"resting,omitempty"`
	// Copy marks a file whose content is, so far, also in the one called Name.
	Copy bool `json:"copy,omitempty"`
	// Spent marks a copy that holds nothing but what was read from its original.
	Spent bool `json:"spent,omitempty"`

	rule       *Rule
	fullPath   string
	handle     *os.File
	version    *version
	seen       confine.Stat
	started    time.Time // when it was found, or last rewritten
	stale      bool      // it needs reading now
	due        time.Time // when it will, even if it does not change
	changed    time.Time
	lastRead   time.Time
	gone       time.Time
	turn       uint64
	waited     bool // for a rewrite to finish
	replaces   bool // an earlier version that was written whole
	rewritten  bool // this version replaced another, and has not been read to its end
	copied     bool // the cursor has passed to a copy
	failing    bool
	gapChecked bool
}

// with calls use on the open file.
func (d *Directory) with(f *file, use func(*os.File) error) error {
	h := f.handle
	if h != nil {
		f.handle = nil
		d.Shared.held--
	} else {
		root, err := d.open()
		if err != nil {
			return err
		}
		var id confine.ID
		if h, id, err = root.OpenFile(d.inRoot(f.Path)); err != nil {
			return err
		} else if id != f.ID {
			return errors.Join(confine.ErrChanged, h.Close())
		}
	}
	defer d.hold(f, h)
	return use(h)
}

// measure notes how much a file holds that has not been read.
func (d *Directory) measure(f *file) {
	if f.version != nil {
		d.countMissed(f)
		return
	}
	if f.rule == nil || f.Spent || f.Copy && f.Size > 0 || !f.gone.IsZero() && f.handle == nil {
		return
	}
	// A file that cannot be opened is reported when it is read.
	_ = d.with(f, func(h *os.File) error {
		stat, err := confine.Fstat(h)
		if unread := min(stat.Size, d.Shared.MaxFileSize) - f.Offset; unread > f.Unread {
			d.wake(f)
			f.Unread, f.Behind, d.result.Changed = unread, true, true
		}
		return err
	})
}

func (d *Directory) read(f *file) {
	d.wake(f)
	f.stale, f.due, f.lastRead = false, time.Time{}, d.now
	if f.version != nil && f.rule != nil {
		d.readVersion(f)
		return
	}
	if f.rule == nil || f.Spent || !f.gone.IsZero() && f.handle == nil {
		f.seen = confine.Peek(f.fullPath)
		if f.Spent && f.gone.IsZero() && f.Modified != 0 && f.seen.Modified != f.Modified {
			d.overwritten(f)
		}
		d.close(f)
		return
	}
	err := d.with(f, func(h *os.File) error { return d.readOpen(f, h) })
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, confine.ErrChanged) {
		was := f.Path
		if d.scan(true); f.Path != was || !f.gone.IsZero() {
			return
		}
	} else if err != nil && !f.failing {
		d.report(f.rule, f.Name, wire.Refused, "not read, for now: %v", err)
	}
	if f.failing = err != nil; f.failing {
		f.seen, f.stale = confine.Peek(f.fullPath), false
		if !d.ending {
			f.due = d.now.Add(settle)
		}
	}
}

func (d *Directory) readOpen(f *file, h *os.File) error {
	stat, err := confine.Fstat(h)
	if err != nil {
		return err
	}
	if stat != f.seen {
		f.seen, f.changed = stat, d.now
	}
	if f.Copy {
		d.readCopy(f)
		return nil
	}
	if d.mayBeCopy(f, h) {
		f.due = f.changed.Add(settle)
		return nil
	}
	if f.Modified == 0 {
		d.inherit(f, h)
	}
	// The bytes are read before the cursor is checked: if it still fits then,
	// they belong to the same version of the file.
	data, err := d.fill(f, h, readSize)
	if err != nil {
		return err
	}
	touched := stat.Modified != f.Modified
	fits, err := d.Shared.fits(&f.cursor, h, touched && (f.Format.Snapshot || stat.Size <= f.Size))
	if err != nil {
		return err
	}
	busy := beingWritten(stat)
	// The same figures written again are a new sample, unless they bear a time.
	again := f.Format.Snapshot && !f.Format.Timed && touched && stat.Size == f.Offset
	rewritten := !fits || int64(len(data)) < f.behind()
	if busy && (again && !rewritten || !f.waited && (rewritten || f.Format.Snapshot)) {
		f.waited, f.due = true, d.now.Add(midWrite)
		return nil
	}
	if rewritten && f.Path != f.Name && d.overwritten(f) {
		return nil
	}
	if rewritten && !f.Format.Snapshot {
		d.scan(true) // for a copy made just before a truncation
		d.claimCopies(f)
	}
	if f.Path == f.Name && d.wakeCopies(f, h, rewritten) {
		f.stale, d.rescanAt = true, time.Time{}
		return nil
	}
	if f.waited = false; rewritten || again {
		d.restart(f)
	}
	if f.Offset == 0 {
		if ready, err := d.start(f, h, busy); !ready {
			return err
		}
		if data, err = d.fill(f, h, readSize); err != nil {
			return err
		}
	}
	if err := d.parse(f, h, data, busy); err != nil {
		return err
	}
	if f.stale && (f.Format.Snapshot || f.rewritten) {
		d.keep(f, h)
	}
	return nil
}

func beingWritten(s confine.Stat) bool { return time.Since(time.Unix(0, s.Modified)).Abs() < midWrite }

// start prepares to read a file from its first byte, and reports whether that can begin.
func (d *Directory) start(f *file, h *os.File, busy bool) (bool, error) {
	if !f.Format.Knows() && !f.Format.Started {
		if old := cmp.Or(d.predecessor(f), d.sibling(f)); old != nil {
			f.Format = old.Format.Continued()
		}
	}
	if f.Format.Earlier == nil || f.seen.Size == 0 {
		return true, nil
	}
	return d.compare(f, h, d.lastLineStands(f, busy))
}

// fill reads the bytes behind the cursor, and up to n after it.
func (d *Directory) fill(f *file, h io.ReaderAt, n int64) ([]byte, error) {
	size := int(f.behind() + max(0, min(n, min(f.seen.Size, d.Shared.MaxFileSize)-f.Offset)))
	d.Shared.buffer = slices.Grow(d.Shared.buffer[:0], size)
	got, err := h.ReadAt(d.Shared.buffer[:size], f.Offset-f.behind())
	return d.Shared.buffer[:got], unlessEOF(err)
}

func (d *Directory) parse(f *file, h io.ReaderAt, data []byte, busy bool) error {
	size, limit, from := f.seen.Size, d.Shared.MaxFileSize, f.Offset
	out := format.Output{
		Time: min(f.seen.Modified, time.Now().UnixNano()), Deadline: time.Now().Add(turnTime), Records: d.Shared.records[:0],
	}
	stands := d.lastLineStands(f, busy)
	var end int64
	for room := int64(readSize); int64(len(data)) >= f.behind(); {
		fresh := data[f.behind():]
		end = f.Offset + int64(len(fresh))
		n := f.rule.Parser.Parse(&f.Format, f.Name, fresh, end == size && stands, &out)
		f.advance(data[:int(f.behind())+n])
		if n > 0 || out.Paused || int64(len(fresh)) < room || room >= int64(f.Format.MaxRecord()) {
			break
		}
		room = int64(f.Format.MaxRecord())
		var err error
		if data, err = d.fill(f, h, room); err != nil {
			return err
		}
	}
	f.stale = out.Paused || f.Offset > from && end < min(size, limit)
	quiet, final := d.now.Sub(f.changed), d.ending || !f.gone.IsZero() && d.live(f.Name) == nil
	if !f.stale && (final && quiet >= settle || d.now.Sub(f.started) >= linger) {
		f.Format.CheckNumbers(final && quiet >= settle, &out)
	}
	if size > limit && f.Size <= limit {
		out.Report(wire.Limit, "only the first %d MiB of a file are read; rotate it, or raise stats_limits.file_mb", limit>>20)
	}
	d.emit(f.rule, f.Name, &out)
	d.Shared.records = out.Records
	d.result.Cost += max(f.Offset-from, int64(len(out.Records)))
	d.result.Changed = d.result.Changed || f.Offset != from || f.Size != size || f.Modified != f.seen.Modified
	f.Size, f.Modified, f.Unread, f.Behind = size, f.seen.Modified, min(size, limit)-f.Offset, f.stale
	d.result.Busy = d.result.Busy || f.Offset-from >= busyBytes && !f.Format.Snapshot && !f.rewritten
	f.rewritten = f.rewritten && (f.stale || size == 0)
	f.replaces = f.replaces && (f.Offset < size || size == 0)

	switch wait := d.newlineWait(f, false); {
	case quiet < settle:
		f.due = f.changed.Add(settle)
	case f.Format.LacksNumber() && d.now.Sub(f.started) < linger:
		f.due = f.started.Add(linger)
	case f.Offset < size && quiet < wait:
		f.due = f.changed.Add(wait)
	}
	return nil
}

// lastLineStands reports whether a last line with no newline is to be taken as it is.
func (d *Directory) lastLineStands(f *file, busy bool) bool {
	wait := d.newlineWait(f, busy)
	return wait >= 0 && d.now.Sub(f.changed) >= wait
}

// newlineWait says how long a file must be left alone before a last line with
// no newline is taken as it is. Negative means for ever.
func (d *Directory) newlineWait(f *file, busy bool) time.Duration {
	switch {
	case f.replaces && (!busy || f.seen.Size%512 != 0): // buffered writers stop at the end of a block
		return 0
	case d.ending, f.Path != f.Name, !f.gone.IsZero():
		return settle
	case f.Format.IsJSON():
		return -1
	case f.Format.Snapshot, f.Format.Format == "":
		return settle
	}
	return patience
}
