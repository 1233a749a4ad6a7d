// Package follow keeps up with the stats files in one directory as jobs append to,
// rewrite, rotate and delete them. It polls, which works alike on every platform
// and file system. Notifications serve only to spare idle directories their polls.
package follow

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/confine"
	"github.com/attrctl/attrctl/statsrelay/internal/format"
)

const (
	// settle is how long a file must be left alone to count as finished. It is
	// also the coarsest tick of a file system's clock, within which a second
	// change can leave no trace in the file's times.
	settle = 2 * time.Second
	// linger is how long a file that has gone is remembered, or read if still open.
	linger = 10 * time.Second
	// recheck is how often a file that seems the same is read, where a write may leave no trace.
	recheck = 10 * time.Second
	// A poll ends at the first of these limits, to give other directories their turn.
	turnBytes = 256 << 10
	turnTime  = 50 * time.Millisecond
	// maxHeld leaves file descriptors for the rest of the process.
	maxHeld = 1000
)

// Shared holds the limits and the resources that all directories have in common.
// They must all be polled from one goroutine.
type Shared struct {
	MaxFiles    int
	MaxFileSize int64

	held    int
	buffer  []byte
	scratch [32 << 10]byte
	records wire.Records
}

// A Rule selects files, and says how they are read and whose they are.
type Rule struct {
	Glob   string
	Parser *format.Parser
	Source wire.Source
	// Err, if set, says why the rule cannot be used. It is reported once.
	Err error
}

// State is what must be saved with the chunks of a poll.
type State struct {
	Files []*file `json:"files,omitempty"` // older before newer
	// Reported lists standing problems, so that each is counted once.
	Reported []string `json:"reported,omitempty"`
}

// A Directory is a sandbox, or the fixed part of a glob on the host.
type Directory struct {
	State  State
	Shared *Shared
	Root   string
	// Sub is the part of Root that globs start from. Unlike Root, it is not trusted.
	Sub     string
	Sandbox bool

	rules    []Rule
	ending   bool
	dirs     []watched
	peekAt   time.Time // when to look at dirs next
	rescanAt time.Time // when to scan even if they seem the same
	turn     uint64

	// For the length of one poll.
	now    time.Time
	dir    *confine.Dir
	result Result
}

type watched struct {
	path string
	stat confine.Stat
}

// A Result is the outcome of a poll.
type Result struct {
	// Body is the body given to Poll, with new chunks appended.
	Body []byte
	// Cost is the number of bytes read or produced, whichever is more.
	Cost int64
	// Changed means that State must be saved.
	Changed bool
	// More asks for another poll at once.
	More bool
}

// Configure sets the rules, of which the first that matches a file applies.
// Ending says that the writers have exited.
func (d *Directory) Configure(rules []Rule, ending bool) {
	d.rules, d.ending, d.rescanAt = rules, ending, time.Time{}
	for _, f := range d.State.Files {
		f.rule, f.stale = d.ruleFor(f.Name), true
	}
}

func (d *Directory) ruleFor(name string) *Rule {
	for i, r := range d.rules {
		if ok, _ := path.Match(r.Glob, name); ok && r.Err == nil {
			return &d.rules[i]
		}
	}
	return nil
}

// Drained reports whether all that could be read has been.
func (d *Directory) Drained() bool {
	return !d.rescanAt.IsZero() && !slices.ContainsFunc(d.State.Files, func(f *file) bool {
		return f.stale || !f.due.IsZero() || !f.gone.IsZero()
	})
}

// Close releases open files. The directory may be polled again later.
func (d *Directory) Close() {
	for _, f := range d.State.Files {
		d.release(f)
	}
}

// Poll reads what is new, up to one turn's worth, and appends it to body.
func (d *Directory) Poll(now time.Time, body []byte) Result {
	d.now, d.result = now, Result{Body: body}
	active := false
	for _, f := range d.State.Files {
		d.peek(f)
		active = active || f.stale
	}
	if changed := (active || !now.Before(d.peekAt)) && d.dirsChanged(); changed || !now.Before(d.rescanAt) {
		d.scan(changed || d.rescanAt.IsZero())
		active = true
	}
	if active {
		d.peekAt = now
		d.readAll()
	}
	d.forget()
	if d.dir != nil {
		_ = d.dir.Close() // opened only for reading
	}
	result := d.result
	d.dir, d.result = nil, Result{}
	return result
}

// peek marks a file stale if it needs reading.
func (d *Directory) peek(f *file) {
	if f.stale = f.stale || !f.due.IsZero() && !d.now.Before(f.due); f.stale {
		return
	}
	if f.handle != nil {
		s, err := confine.Fstat(f.handle)
		f.stale = err != nil || s != f.seen
	} else if f.gone.IsZero() {
		overdue := !confine.SeesEveryWrite && f.Path == f.Name && d.now.Sub(f.lastRead) >= recheck
		f.stale = overdue || confine.Peek(f.fullPath) != f.seen
	}
}

func (d *Directory) dirsChanged() bool {
	d.peekAt = d.now.Add(900 * time.Millisecond)
	return slices.ContainsFunc(d.dirs, func(w watched) bool { return confine.Peek(w.path) != w.stat })
}

// readAll gives a read to each name that needs one, longest waiting first. Of
// the files that have had a name in turn, the oldest goes first.
func (d *Directory) readAll() {
	var next []*file
	waiting := map[string]bool{}
	for _, f := range d.State.Files {
		if f.stale && !waiting[f.Name] {
			next, waiting[f.Name] = append(next, f), true
		}
	}
	slices.SortStableFunc(next, func(a, b *file) int { return cmp.Compare(a.turn, b.turn) })
	for start := time.Now(); len(next) > 0 && d.result.Cost < turnBytes && time.Since(start) < turnTime; next = next[1:] {
		d.turn++
		next[0].turn = d.turn
		d.read(next[0])
	}
	d.result.More = slices.ContainsFunc(d.State.Files, func(f *file) bool { return f.stale })
}

// forget drops files that have been gone for a while, and counts what they took along.
func (d *Directory) forget() {
	for i := len(d.State.Files) - 1; i >= 0; i-- {
		f := d.State.Files[i]
		if f.gone.IsZero() || f.stale || d.now.Sub(f.gone) < linger || d.now.Sub(f.changed) < linger {
			continue
		}
		d.release(f)
		d.State.Files = slices.Delete(d.State.Files, i, i+1)
		d.result.Changed = true
		if !f.Format.Snapshot || d.live(f.Name) == nil {
			d.reportUnread(f, "deleted or moved away")
		}
	}
}

// live finds the file that has the name now.
func (d *Directory) live(name string) *file {
	for _, f := range d.State.Files {
		if f.Path == name && f.gone.IsZero() {
			return f
		}
	}
	return nil
}

func (d *Directory) open() (*confine.Dir, error) {
	var err error
	if d.dir == nil {
		d.dir, err = confine.Open(d.Root, d.Sandbox)
	}
	return d.dir, err
}

func (d *Directory) inRoot(name string) string { return path.Join(d.Sub, name) }

func (d *Directory) fullPath(name string) string { return filepath.Join(d.Root, d.Sub, name) }

// hold keeps a file open, so that it can be read to its end wherever it is moved.
// Below the top of a sandbox there may be a volume, which Mesos could then not unmount.
func (d *Directory) hold(f *file, h *os.File) {
	volume := d.Sandbox && path.Dir(f.Path) != "."
	if confine.CanHold && !volume && !f.Format.Snapshot && d.Shared.held < maxHeld && (f.Path == f.Name || f.stale) {
		f.handle = h
		d.Shared.held++
		return
	}
	_ = h.Close() // opened only for reading
}

func (d *Directory) release(f *file) {
	if f.handle != nil {
		_ = f.handle.Close() // opened only for reading
		f.handle = nil
		d.Shared.held--
	}
}

func (d *Directory) emit(rule *Rule, name string, out *format.Output) {
	if len(out.Records)+len(out.Problems) == 0 || rule == nil {
		return
	}
	c := wire.Chunk{Source: rule.Source, Records: out.Records, Problems: out.Problems}
	if c.Source.File = name; !d.Sandbox {
		c.Source.File = d.fullPath(name)
	}
	d.result.Body, d.result.Changed = c.Append(d.result.Body), true
}

func (d *Directory) report(rule *Rule, name string, reason wire.Reason, message string, args ...any) {
	var out format.Output
	out.Report(reason, message, args...)
	d.emit(rule, name, &out)
}

func (d *Directory) reportUnread(f *file, how string) {
	if unread := f.Size - f.Offset; unread > 0 && !f.Copy && !f.Spent {
		d.report(f.rule, f.Name, wire.Lost, "%d bytes were not yet read when the file was %s; rotate by renaming, and end each line with a newline", unread, how)
	}
}
