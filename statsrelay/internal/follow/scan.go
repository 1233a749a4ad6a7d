package follow

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/confine"
)

// scan brings the list of files up to date.
func (d *Directory) scan(changed bool) {
	// A listing made in the middle of a rotation can miss a file, and then its
	// successor would be read first. One that is the same after its files were
	// identified is sound.
	l := d.list()
	var found []candidate
	for range 4 {
		found = l.identify()
		if l.partial || l.same(d.list()) {
			break
		}
		l, found = d.list(), nil
	}
	if found == nil {
		found = l.identify()
	}
	l.apply(found)
	l.noteMatches()

	var reported []string
	for _, p := range l.problems {
		key := string(p.reason) + " " + p.name
		if !slices.Contains(d.State.Reported, key) && !slices.Contains(reported, key) {
			d.report(p.rule, p.name, p.reason, "%s", p.message)
		}
		reported = append(reported, key)
	}
	d.result.Changed = d.result.Changed || !slices.Equal(reported, d.State.Reported)
	d.State.Reported, d.dirs = reported, l.watch
	switch {
	case changed, d.waiting > 0:
		d.rescanAt = d.now.Add(settle)
	case len(reported) > 0, slices.ContainsFunc(d.State.Files, func(f *file) bool { return f.Resting }):
		d.rescanAt = d.now.Add(linger)
	default:
		d.rescanAt = d.now.Add(5 * time.Minute)
	}
}

func (l *listing) noteMatches() {
	for _, rule := range l.rules {
		matches := func(e entry) bool {
			ok, _ := path.Match(rule.Glob, e.name)
			return ok
		}
		if !slices.Contains(l.State.Matched, rule.Glob) && slices.ContainsFunc(l.entries, matches) {
			l.State.Matched, l.result.Changed = append(l.State.Matched, rule.Glob), true
		}
	}
}

// A candidate is an entry that is safe to read.
type candidate struct {
	entry
	id confine.ID
}

func (l *listing) identify() []candidate {
	known := make(map[string]*file, len(l.State.Files))
	for _, f := range l.State.Files {
		if f.gone.IsZero() {
			known[f.Path] = f
		}
	}
	waiting := l.admit(known)
	found := []candidate{}
	for _, e := range l.entries {
		f := known[e.path]
		if f != nil && (f.seen == e.stat || waiting[e.path]) {
			found = append(found, candidate{e, f.ID})
			continue
		}
		if waiting[e.path] {
			continue
		}
		switch id, err := l.idOf(e.path); {
		case err == nil:
			found = append(found, candidate{e, id})
			if f != nil && f.Resting && id == f.ID {
				f.seen = e.stat // as it was before a restart
			}
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, confine.ErrChanged):
		default:
			l.problem(e.rule, e.path, wire.Refused, "not read: "+err.Error())
			if f != nil { // keep its offset: it may be a backup's hard link, or a writer's lock
				found = append(found, candidate{e, f.ID})
			} else {
				l.watch = append(l.watch, watched{l.fullPath(e.path), e.stat})
			}
		}
	}
	return found
}

func (d *Directory) idOf(name string) (confine.ID, error) {
	root, err := d.open()
	if err != nil {
		return confine.ID{}, err
	}
	h, id, err := root.OpenFile(d.inRoot(name))
	if err != nil {
		return id, err
	}
	return id, h.Close()
}

// apply matches what was found with the files already followed.
func (l *listing) apply(found []candidate) {
	missing := make(map[confine.ID]*file, len(l.State.Files))
	for _, f := range l.State.Files {
		missing[f.ID] = f
	}
	var added []candidate
	taken := map[confine.ID]bool{}
	for _, s := range found {
		if f := missing[s.id]; f != nil && !l.reused(f, s.path) {
			delete(missing, s.id)
			if f.Offset == 0 && f.Path != s.path && s.path == s.name && !f.Copy && !f.Spent { // a temporary file, renamed into place
				f.Name, f.rule, f.Modified = s.name, s.rule, 0
			}
			l.place(f, s.path)
		} else if !taken[s.id] {
			added = append(added, s)
		}
		taken[s.id] = true
	}
	l.search(missing)
	// Times can tie. Then the current name is the newest, and .2 is older than .1.
	slices.SortFunc(added, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.stat.Modified, b.stat.Modified), cmp.Compare(a.id.Born, b.id.Born),
			cmp.Compare(len(b.path), len(a.path)), cmp.Compare(b.path, a.path))
	})
	old := slices.Clone(l.State.Files)
	l.checkGaps(added)
	for _, s := range added {
		f := &file{ID: s.id, Name: s.name, rule: s.rule, started: l.now}
		at := len(l.State.Files)
		// If the file that we knew still has its name, this one was not renamed
		// from it, but copied.
		if live := l.live(s.name); s.path != s.name && live != nil && slices.Contains(old, live) {
			f.Copy, at = true, slices.Index(l.State.Files, live)
		}
		l.place(f, s.path)
		l.State.Files = slices.Insert(l.State.Files, at, f)
		l.measure(f)
		l.result.Busy = l.result.Busy || s.path != s.name
	}
}

// checkGaps looks for a file that has just gone, though later ones have been rotated. It was
// rotated out of existence, and unless the oldest that is left directly followed it, so were others.
func (l *listing) checkGaps(added []candidate) {
	for _, f := range l.State.Files {
		if !f.gone.Equal(l.now) || f.Path != f.Name || f.Format.Snapshot || f.gapChecked {
			continue
		}
		f.gapChecked = true
		i := slices.IndexFunc(added, func(s candidate) bool { return s.name == f.Name })
		if i < 0 || added[i].path == f.Name || !slices.ContainsFunc(added[i:], func(s candidate) bool { return s.path == f.Name }) {
			continue
		}
		if next := added[i]; f.handle != nil && next.id.Born != 0 {
			if last, err := confine.Fstat(f.handle); err == nil && (next.id.Born-last.Modified)*2 < next.stat.Modified-next.id.Born {
				continue
			}
		}
		l.reportGap(f)
	}
}

// reused reports whether the file at name has merely been given the inode of f.
// Without times of birth, versions that are renamed into place take turns at two inodes.
func (l *listing) reused(f *file, name string) bool {
	if f.gone.IsZero() || f.ID.Born != 0 || f.handle != nil || f.Path != name {
		return false
	}
	later := l.State.Files[slices.Index(l.State.Files, f)+1:]
	return slices.ContainsFunc(later, func(g *file) bool { return g.Path == name })
}

func (l *listing) place(f *file, name string) {
	if f.Path != name || !f.gone.IsZero() {
		l.wake(f)
		f.stale, l.result.Changed, l.result.Busy = true, true, l.result.Busy || f.Path != ""
	}
	if f.rule == nil { // the rules have changed since it got its name
		if f.rule = l.ruleFor(name); f.rule != nil {
			f.Name = name
		}
	}
	f.Path, f.fullPath, f.gone = name, l.fullPath(name), time.Time{}
}

// search looks for missing files under names that no rule selects, in the
// directories where they were. Those that it does not find have gone.
func (l *listing) search(missing map[confine.ID]*file) {
	dirs, inodes := map[string]bool{}, map[uint64]bool{}
	for id, f := range missing {
		if !f.gone.IsZero() {
			delete(missing, id)
			continue
		}
		if f.rule == nil { // its offset waits for the next rule that selects it, as a later task's on a volume may
			if confine.Peek(l.fullPath(f.Path)) != (confine.Stat{}) {
				l.place(f, f.Path)
				delete(missing, id)
			}
			continue
		}
		switch there, err := l.idOf(f.Path); {
		case there == id, l.partial && err != nil && !errors.Is(err, fs.ErrNotExist):
			l.place(f, f.Path)
			delete(missing, id)
		case !f.Format.Snapshot:
			dirs[path.Dir(f.Path)], inodes[id.Inode] = true, true
		}
	}
	for dir := range dirs {
		for _, base := range l.names[dir] {
			name := path.Join(dir, base)
			if s, err := l.dir.Lstat(l.inRoot(name)); err != nil || s.Inode != 0 && !inodes[s.Inode] {
				continue
			}
			if id, err := l.idOf(name); err == nil && missing[id] != nil {
				l.place(missing[id], name)
				delete(missing, id)
			}
		}
	}
	for _, f := range missing {
		l.wake(f)
		f.gone, f.stale = l.now, true
	}
}
