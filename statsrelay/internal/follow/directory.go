// Package follow keeps up with the stats files in one directory as jobs append to,
// rewrite, rotate and delete them. It polls, which works alike on every platform
// and file system.
package follow

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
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
	// busyBytes is a lot for a log to have grown by.
	busyBytes = 64 << 10
	// abandon is how long a deleted file may wait for a read, as it keeps its room on the disk.
	abandon = time.Minute
	// maxHeld leaves file descriptors for the rest of the process.
	maxHeld = 1000
)

// Shared holds the limits and the resources that all directories have in common.
// They must all be polled from one goroutine.
type Shared struct {
	MaxFiles    int
	MaxFileSize int64

	held    int
	kept    int64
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

// A Directory is a sandbox, a persistent volume, or the fixed part of a glob on the host.
type Directory struct {
	State  State
	Shared *Shared
	Root   string
	// Sub is the part of Root that globs start from. Unlike Root, it is not trusted.
	Sub string
	// Sandbox is that of the task whose files these are. It is empty on the host.
	Sandbox string
	// Mount is the name of a volume in its task's sandbox. Globs and files' names start with it.
	Mount string
	// Volumes are the names in a sandbox that are read as directories of their own.
	Volumes []string
	// Emit is given each chunk, which it must not keep.
	Emit func(wire.Chunk)

	rules    []Rule
	ending   bool
	dirs     []watched
	peekAt   time.Time // when to look at dirs next
	rescanAt time.Time // when to scan even if they seem the same
	turn     uint64
	waiting  int       // files that have no place
	crowded  time.Time // since when their number has not fallen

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
	// Cost is the number of bytes read or produced, whichever is more.
	Cost int64
	// Changed means that State must be saved.
	Changed bool
	// More asks for another poll at once.
	More bool
	// Busy says that a log has been rotated, or has grown so fast that it may be soon.
	Busy bool
}

// Configure sets the rules, of which the first that matches a file applies.
// Ending says that the writers have exited.
func (d *Directory) Configure(rules []Rule, ending bool) {
	d.rules, d.ending, d.rescanAt = rules, ending, time.Time{}
	d.State.Matched = slices.DeleteFunc(d.State.Matched, func(glob string) bool {
		return !slices.ContainsFunc(rules, func(r Rule) bool { return r.Glob == glob })
	})
	for _, f := range d.State.Files {
		if d.Mount != "" { // the next task may call the volume something else
			f.Name, f.Path = path.Join(d.Mount, d.inRoot(f.Name)), path.Join(d.Mount, d.inRoot(f.Path))
		}
		if f.rule == nil { // what was seen of it meanwhile was not read, and may be another file
			f.seen = confine.Stat{}
		}
		f.rule, f.stale = d.ruleFor(f.Name), !f.Resting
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
	return !d.rescanAt.IsZero() && d.waiting == 0 && !slices.ContainsFunc(d.State.Files, func(f *file) bool { return !f.finished() })
}

// Behind reports whether a task's files hold lines that are ready to be read.
func (d *Directory) Behind(task string) bool {
	return d.rescanAt.IsZero() || slices.ContainsFunc(d.State.Files, func(f *file) bool {
		return f.stale && f.rule != nil && f.rule.Source.Task == task
	})
}

// Unmatched reports whether a glob has never matched a name, and no problem says why.
func (d *Directory) Unmatched(glob string) bool {
	return len(d.State.Reported) == 0 && !slices.Contains(d.State.Matched, glob)
}

// Close releases open files. The directory may be polled again later.
func (d *Directory) Close() {
	for _, f := range d.State.Files {
		d.close(f)
	}
}

// Poll reads what is new, up to one turn's worth.
func (d *Directory) Poll(now time.Time) Result { return d.visit(now, d.readAll) }

// Look is Poll for when nothing may be read. It still notes each file and its
// size, so that what goes away unread can be counted.
func (d *Directory) Look(now time.Time) Result {
	return d.visit(now, func() {
		for _, f := range d.State.Files {
			if f.stale {
				d.measure(f)
			}
		}
	})
}

func (d *Directory) visit(now time.Time, read func()) Result {
	d.now, d.result = now, Result{}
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
		read()
	}
	d.forget()
	if d.dir != nil {
		_ = d.dir.Close() // opened only for reading
		d.dir = nil
	}
	if cap(d.Shared.buffer) > 2*format.MaxLine {
		d.Shared.buffer = nil
	}
	return d.result
}

// peek marks a file stale if it needs reading.
func (d *Directory) peek(f *file) {
	if f.stale = f.stale || !f.due.IsZero() && !d.now.Before(f.due); f.stale || f.Resting {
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
	var dropped []*file
	d.State.Files = slices.DeleteFunc(d.State.Files, func(f *file) bool {
		if f.gone.IsZero() {
			return false
		}
		done := !f.stale && d.now.Sub(f.gone) >= linger && d.now.Sub(f.changed) >= linger
		if done || d.now.Sub(f.gone) >= abandon && d.now.Sub(f.lastRead) >= abandon && f.stale {
			dropped = append(dropped, f)
			return true
		}
		return false
	})
	for _, f := range dropped {
		d.close(f)
		d.result.Changed = true
		d.reportUnread(f, "deleted or moved away", d.live(f.Name) != nil)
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
		d.dir, err = confine.Open(d.Root, d.Sub, d.Sandbox)
	}
	return d.dir, err
}

func (d *Directory) inRoot(name string) string {
	if d.Mount != "" {
		_, name, _ = strings.Cut(name, "/")
	}
	return path.Join(".", d.Sub, name)
}

func (d *Directory) fullPath(name string) string { return filepath.Join(d.Root, d.inRoot(name)) }

// hold keeps a file open, so that it can be read to its end wherever it is moved.
func (d *Directory) hold(f *file, h *os.File) {
	mayGrow := f.Path == f.Name && !f.Format.Snapshot && !f.Resting
	if confine.CanHold && d.Shared.held < maxHeld && (mayGrow || f.stale || f.Copy && f.Unread > 0) {
		f.handle = h
		d.Shared.held++
		return
	}
	_ = h.Close() // opened only for reading
}

func (d *Directory) close(f *file) {
	d.release(f)
	d.dropVersion(f)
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
	if c.Source.File = name; d.Sandbox == "" {
		c.Source.File = d.fullPath(name)
	}
	d.Emit(c)
	d.result.Changed = true
}

func (d *Directory) report(rule *Rule, name string, reason wire.Reason, message string, args ...any) {
	var out format.Output
	out.Report(reason, message, args...)
	d.emit(rule, name, &out)
}

// reportUnread counts what a file took along. An unfinished last line of a file
// that is written whole is no loss if there is a next version.
func (d *Directory) reportUnread(f *file, how string, replaced bool) {
	if f.Unread <= 0 || f.Spent || replaced && f.Format.Snapshot && !f.Behind {
		return
	}
	advice := "end each line with a newline"
	if f.Behind {
		advice = "reading was behind, so keep files for longer, and look for a limit that was reached"
	}
	d.emit(f.rule, f.Name, &format.Output{Problems: []wire.Problem{{
		Reason: wire.Lost, Count: 1, Bytes: uint64(f.Unread),
		Message: fmt.Sprintf("%d bytes were not yet read when the file was %s; %s", f.Unread, how, advice),
	}}})
}
