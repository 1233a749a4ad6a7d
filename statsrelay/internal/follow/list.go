package follow

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/confine"
)

const (
	// These bound the names that one listing looks through, and its time.
	maxEntries  = 20000
	maxListTime = time.Second
	// maxStanding bounds the standing problems that one directory reports.
	maxStanding = 32
)

// CheckGlob says why a glob cannot be used inside a directory.
func CheckGlob(glob string) error {
	switch _, err := path.Match(glob, ""); {
	case err != nil:
		return fmt.Errorf("%q is not a valid glob; check its [ and \\", glob)
	case !fs.ValidPath(glob) || glob == "." || len(glob) > 512:
		return fmt.Errorf("%.80q must be a relative path of up to 512 bytes, without .., such as out/stats.jsonl", glob)
	case strings.Contains(glob, "**"):
		return fmt.Errorf("%q: ** is not supported; write a * for each level of directories", glob)
	}
	return nil
}

// An entry is a name that a rule selects.
type entry struct {
	path string
	name string // path, less what rotation added to it
	rule *Rule
	stat confine.Stat
}

type standing struct {
	rule    *Rule
	name    string
	reason  wire.Reason
	message string
}

// A listing is one look at the directories that the rules reach.
type listing struct {
	*Directory
	entries  []entry
	names    map[string][]string // by directory
	watch    []watched
	problems []standing
	room     int
	deadline time.Time
	partial  bool // so a file that is not listed may still be there
}

func (d *Directory) list() *listing {
	l := &listing{Directory: d, names: map[string][]string{}, room: maxEntries, deadline: time.Now().Add(maxListTime)}
	for i := range d.rules {
		if rule := &d.rules[i]; rule.Err != nil {
			l.problem(rule, rule.Glob, wire.Refused, rule.Err.Error())
		} else if !slices.ContainsFunc(d.rules[:i], func(r Rule) bool { return r.Glob == rule.Glob && r.Err == nil }) {
			l.start(rule)
		}
	}
	return l
}

func (l *listing) start(rule *Rule) {
	if l.Mount == "" {
		l.walk(rule, ".", rule.Glob)
	} else if Reaches(rule.Glob, l.Mount) {
		_, below, _ := strings.Cut(rule.Glob, "/")
		l.walk(rule, l.Mount, below)
	}
}

// Reaches reports whether a glob looks inside the directory of this name, at the top of a sandbox.
func Reaches(glob, name string) bool {
	pattern, _, deeper := strings.Cut(glob, "/")
	ok, _ := path.Match(pattern, name)
	return ok && deeper
}

func (l *listing) problem(rule *Rule, name string, reason wire.Reason, message string) {
	if len(l.problems) < maxStanding {
		l.problems = append(l.problems, standing{rule, name, reason, message})
	}
}

// rotation is what log rotators add to a name: a number or a date.
var rotation = regexp.MustCompile(`^[._-](\d[\d._:T-]*|old)$`)

// unrotated gives the name that pattern selects, if base is or once was that name.
func unrotated(pattern, base string) (string, bool) {
	for end := len(base); end > 0; end = strings.LastIndexAny(base[:end], "._-") {
		if ok, _ := path.Match(pattern, base[:end]); ok {
			return base[:end], end == len(base) || rotation.MatchString(base[end:])
		}
	}
	return "", false
}

func (l *listing) walk(rule *Rule, dir, glob string) {
	pattern, below, deeper := strings.Cut(glob, "/")
	for _, base := range l.read(rule, dir) {
		if time.Now().After(l.deadline) {
			l.partial = true
			l.problem(rule, rule.Glob, wire.Limit, fmt.Sprintf("the search for files was cut off after %v; use fewer or narrower globs", maxListTime))
			return
		}
		name, ok := unrotated(pattern, base)
		if !ok || deeper && name != base || dir == "." && slices.Contains(l.Volumes, base) {
			continue
		}
		e := entry{path: path.Join(dir, base), name: path.Join(dir, name), rule: rule}
		if !deeper && (l.ruleFor(e.name) != rule || e.name != e.path && l.ruleFor(e.path) != nil) {
			continue // it is another rule's
		}
		var err error
		switch e.stat, err = l.dir.Lstat(l.inRoot(e.path)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			l.partial = true
			l.problem(rule, e.path, wire.Refused, err.Error())
		case deeper && e.stat.Mode.IsDir():
			l.walk(rule, e.path, below)
		case deeper && e.stat.Mode&fs.ModeSymlink != 0:
			l.problem(rule, e.path, wire.Refused, "it is a symbolic link, and links are not followed; name the directory itself")
		case !deeper && !e.stat.Mode.IsDir():
			l.entries = append(l.entries, e)
		}
	}
}

// read gives the sorted names in a directory, and watches it from now on.
func (l *listing) read(rule *Rule, dir string) []string {
	if names, ok := l.names[dir]; ok {
		return names
	}
	full := l.fullPath(dir)
	if dir == "." || dir == l.Mount {
		full += "/." // the directory itself, should the administrator have named a link to it
	}
	l.watch = append(l.watch, watched{full, confine.Peek(full)})
	var names []string
	root, err := l.open()
	if err == nil && l.Sub != "" && dir == "." {
		if s, _ := root.Lstat(l.Sub); s.Mode&fs.ModeSymlink != 0 {
			err = errors.New("the task's sandbox has been replaced by a symbolic link")
		}
	}
	if err == nil {
		names, err = root.List(l.inRoot(dir), l.room+1)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		l.partial = true
		l.problem(rule, rule.Glob, wire.Refused, err.Error())
	case len(names) > l.room:
		l.partial, names = true, names[:l.room]
		l.problem(rule, rule.Glob, wire.Limit, fmt.Sprintf("only %d names are searched; keep stats files in a smaller directory", maxEntries))
	}
	slices.Sort(names)
	l.names[dir], l.room = names, l.room-len(names)
	return names
}

// same reports whether two listings found the same files under the same names.
func (l *listing) same(other *listing) bool {
	return slices.EqualFunc(l.entries, other.entries, func(a, b entry) bool {
		return a.path == b.path && a.stat.Inode == b.stat.Inode
	})
}
